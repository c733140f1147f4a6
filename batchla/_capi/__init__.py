"""What the host and device forms of `batchla.cython_api` share."""
