"""Puts batchla under JAX's own primitives. Their derivatives and `vmap` rules stay JAX's."""
