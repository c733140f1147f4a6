"""For each kind of batchla's GPU kernels: the calls that it takes, and its launch shape."""
