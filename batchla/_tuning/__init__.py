"""Preferences that come from measurement, as data."""
