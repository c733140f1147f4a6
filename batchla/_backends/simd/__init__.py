"""The back end of CPU vectors, with a library for each instruction set."""
