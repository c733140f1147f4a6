"""The owner of the driver, memory, vendor handles and loaded kernels."""
