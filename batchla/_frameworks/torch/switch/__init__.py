"""Puts batchla's routines in the place of ATen's kernels, below autograd.

A kernel here has its operator's signature, and returns what PyTorch's does, with the same strides:
the compiler relies on those. It is given only matrices that are not empty and share a dtype. It
raises `Declined` for any call that it leaves to PyTorch, and so for every wrong argument, whose
error is then PyTorch's own. Below a dispatch mode PyTorch's arithmetic ignores lazy conjugates, so
a kernel gives those only to batchla.
"""
