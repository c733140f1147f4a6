"""The driver, memory, streams, vendor handles, and compiling and launching kernels."""
