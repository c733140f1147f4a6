"""The blocked tier: matrices that do not fit on chip, in panels and products."""
