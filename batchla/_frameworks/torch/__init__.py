"""PyTorch's tensors, and the operator behind autograd, `torch.vmap` and `torch.compile`."""
