"""The `simd` back end's code, as a library for each instruction set."""
