"""Routines that are made of several steps, and the passes between those steps."""
