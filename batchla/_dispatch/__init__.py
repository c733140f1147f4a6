"""Chooses a call's back end, and cuts its batch into slices and chunks."""
