"""Measures batchla beside its peers, and presents the figures."""
