"""What the tests share: matrices, error ratios, and the places where operations run."""
