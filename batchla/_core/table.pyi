DTYPES: dict[str, int]
DTYPE_NAMES: dict[int, str]
ROUTINES: dict[str, int]
FACTORED: int
NO_PIVOTING: int
TRANSPOSE: int
CONJUGATE: int
UPPER: int
UNIT_DIAGONAL: int
COLUMN_PIVOTING: int
COMPLETE: int
HERMITIAN: int
VECTORS: int
SPECTRUM: int
ABSOLUTE: int
SMALLEST: int
PANEL: int
COOPERATIVE: int
NEEDS_FINITE: int
ATOL_ALONE: int
TENSOR_CORES: int
EXPONENTIAL: int
LOGARITHMIC: int
ITEM_BYTES: dict[int, int]
CONJUGATED: int
ARRAY_SLOTS: list[int]
LARGEST_FIXED_ROUTE: int

def operands_of(name: str) -> tuple[list[str], list[str]]: ...
