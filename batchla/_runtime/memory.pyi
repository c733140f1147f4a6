class Buffer:
    ptr: int
    device: int
    loans: int
    def __init__(self, nbytes: int, device: int) -> None: ...

def copy_and_wait(to: int, source: int, nbytes: int, device: int, stream: int) -> None: ...
