"""The routine table of include/batchla/core/routines.hpp, by name."""

from batchla._core.call cimport (
    kAbsolute, kBfloat16, kBool, kColumnPivoting, kComplete, kComplex64, kComplex128, kConjugate,
    kCooperative, kFactored, kFloat16, kFloat32, kFloat64, kHermitian, kInt8, kInt16, kInt32,
    kInt64, kNeedsFinite, kNoPivoting, kPanel, kRoutineCount, kSmallest, kSpectrum, kTranspose,
    kUint8, kUint16, kUint32, kUint64, kUnitDiagonal, kUpper, kVectors, row_of,
)

DTYPES = {
    "float32": kFloat32, "float64": kFloat64, "complex64": kComplex64, "complex128": kComplex128,
    "float16": kFloat16, "bfloat16": kBfloat16, "bool": kBool,
    "int8": kInt8, "int16": kInt16, "int32": kInt32, "int64": kInt64,
    "uint8": kUint8, "uint16": kUint16, "uint32": kUint32, "uint64": kUint64,
}
DTYPE_NAMES = {code: name for name, code in DTYPES.items()}

FACTORED, NO_PIVOTING, TRANSPOSE, CONJUGATE = kFactored, kNoPivoting, kTranspose, kConjugate
UPPER, UNIT_DIAGONAL, COLUMN_PIVOTING = kUpper, kUnitDiagonal, kColumnPivoting
COMPLETE, HERMITIAN, VECTORS, SPECTRUM = kComplete, kHermitian, kVectors, kSpectrum
ABSOLUTE, SMALLEST, PANEL, COOPERATIVE = kAbsolute, kSmallest, kPanel, kCooperative
NEEDS_FINITE = kNeedsFinite

ROUTINES = {row_of(number).name.decode(): number for number in range(<int>kRoutineCount)}

# For the back ends' lists: all that a factorization's family asks of one.
LU_ROUTINES = "lu_factor", "lu_solve", "lu_invert", "det", "slogdet"
CHOLESKY_ROUTINES = "cholesky_factor", "cholesky_solve", "cholesky_invert"
TRIANGULAR_ROUTINES = "triangular_solve", "triangular_invert"
QR_ROUTINES = "qr_factor", "qr_solve", "form_q", "form_r", "apply_q"
FACTORIZATION_ROUTINES = *LU_ROUTINES, *CHOLESKY_ROUTINES, *TRIANGULAR_ROUTINES, *QR_ROUTINES


def routine_named(name):
    if name not in ROUTINES:
        raise ValueError(f"The routine table has no routine {name!r}.")
    return ROUTINES[name]
