NAMES: tuple[str, ...]
ON_GPU: dict[str, bool]
