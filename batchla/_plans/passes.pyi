KERNEL_PASSES: tuple[int, ...]
