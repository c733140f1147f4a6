"""The routine table of include/batchla/core/routines.hpp, by name."""

from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, NamedOperand, itemsize, kAbsolute, kAtolAlone, kBfloat16, kBool,
    kColumnPivoting, kComplete, kComplex64, kComplex128, kConjugate, kConjugated, kCooperative,
    kExponential, kFactored, kFloat16, kFloat32, kFloat64, kHermitian, kInfo, kInt8, kInt16, kInt32,
    kInt64, kLogarithmic, kNeedsFinite, kNoPivoting, kPanel, kRoutineCount, kSlots, kSmallest,
    kSpectrum, kTensorCores, kTranspose, kUint8, kUint16, kUint32, kUint64, kUnitDiagonal, kUpper,
    kVectors, row_of,
)

DTYPES = {
    "float32": kFloat32, "float64": kFloat64, "complex64": kComplex64, "complex128": kComplex128,
    "float16": kFloat16, "bfloat16": kBfloat16, "bool": kBool,
    "int8": kInt8, "int16": kInt16, "int32": kInt32, "int64": kInt64,
    "uint8": kUint8, "uint16": kUint16, "uint32": kUint32, "uint64": kUint64,
}
DTYPE_NAMES = {code: name for name, code in DTYPES.items()}
ITEM_BYTES = {code: itemsize(code) for code in DTYPE_NAMES}
CONJUGATED = kConjugated  # A layout flag.
# Those that a call which is no routine's may use for any array.
ARRAY_SLOTS = [slot for slot in range(<int>kSlots) if slot != kInfo]
LARGEST_FIXED_ROUTE = FIXED_ROUTE_SIZE

FACTORED, NO_PIVOTING, TRANSPOSE, CONJUGATE = kFactored, kNoPivoting, kTranspose, kConjugate
UPPER, UNIT_DIAGONAL, COLUMN_PIVOTING = kUpper, kUnitDiagonal, kColumnPivoting
COMPLETE, HERMITIAN, VECTORS, SPECTRUM = kComplete, kHermitian, kVectors, kSpectrum
ABSOLUTE, SMALLEST, PANEL, COOPERATIVE = kAbsolute, kSmallest, kPanel, kCooperative
NEEDS_FINITE, ATOL_ALONE, TENSOR_CORES = kNeedsFinite, kAtolAlone, kTensorCores
EXPONENTIAL, LOGARITHMIC = kExponential, kLogarithmic

ROUTINES = {row_of(number).name.decode(): number for number in range(<int>kRoutineCount)}

# For the back ends' lists: all that a factorization's family asks of one.
LU_ROUTINES = "lu_factor", "lu_solve", "lu_invert", "det", "slogdet"
CHOLESKY_ROUTINES = "cholesky_factor", "cholesky_solve", "cholesky_invert"
TRIANGULAR_ROUTINES = "triangular_solve", "triangular_invert"
QR_ROUTINES = "qr_factor", "qr_solve", "form_q", "form_r", "apply_q"
FACTORIZATION_ROUTINES = *LU_ROUTINES, *CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES, *QR_ROUTINES
POLYNOMIAL_ROUTINES = "expm", "expm_derivative", "polar", "nearest_rotation"


def routine_named(name):
    if name not in ROUTINES:
        raise ValueError(f"The routine table has no routine {name!r}.")
    return ROUTINES[name]


cdef list names_of(const NamedOperand* operands):
    return [operands[i].name.decode() for i in range(<int>kSlots) if operands[i].name]


def operands_of(name):
    """Return the names of a routine's inputs, and of its outputs."""
    row = row_of(routine_named(name))
    return names_of(row.inputs), names_of(row.outputs)
