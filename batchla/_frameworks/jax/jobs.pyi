from collections.abc import Sequence

from batchla._fuse.source import Kernel

def register_kernel(kernel: Kernel, ranks: Sequence[int]) -> str: ...
