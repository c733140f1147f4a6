"""PyTorch's operator for batchla, which autograd, `torch.vmap` and `torch.compile` go through."""
