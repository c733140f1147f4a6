"""Routines that are made of several steps."""
