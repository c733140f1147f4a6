"""The back end of batchla's own GPU kernels, with its blocked tier."""
