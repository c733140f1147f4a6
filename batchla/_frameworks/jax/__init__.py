"""JAX's arrays, the primitives behind its transformations, and the switch for its own functions."""
