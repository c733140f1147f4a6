"""The public operations, a module for each family."""
