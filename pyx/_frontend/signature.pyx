"""Operations declared by their core shapes, and the shapes and dtypes that follow for a call."""

from batchla._core.call cimport (
    epsilon_of, kA, kAbsolute, kApplyQ, kB, kBfloat16, kCholeskyGradient, kColumnPivoting,
    kComplete, kComplex128, kComplex64, kCond, kConjugate, kCutoff, kDet, kEigh, kEighGradient,
    kFactor, kFactored, kFloat16, kFloat32, kFloat64, kFormQ, kFormR, kFrobeniusCond, kCooperative,
    kHermitian, kHouseholder, kInfo, kInt32, kInt64, kInv, kLogdet, kLstsq, kMatrixRank,
    kNoPivoting, kNuclearCond, kOrthogonalize, kPanel, kPinv, kPivots, kPositive, kPrior, kProduct,
    kRank, kSingular, kSlogdet, kSmallest, kSolve, kSpectrum, kSumCond, kSvd, kTau, kTranspose,
    kTriangular, kTruncatedSolve, kUnitDiagonal, kUnpack, kUpper, kValues, kVectors, kX, kY, kZ,
    reads_b,
)
from batchla._frontend.view cimport as_tuple

from collections import namedtuple

from batchla._frontend.errors import LinAlgError
from batchla._frontend.view import DTYPE_NAMES, dtype_code

ROUTINES = {
    "factor": kFactor, "solve": kSolve, "inv": kInv, "det": kDet, "slogdet": kSlogdet,
    "logdet": kLogdet, "unpack": kUnpack, "q": kFormQ, "r": kFormR, "apply_q": kApplyQ,
    "eigh": kEigh, "svd": kSvd, "orthogonalize": kOrthogonalize, "truncated": kTruncatedSolve,
    "lstsq": kLstsq, "pinv": kPinv, "rank": kMatrixRank, "cond": kCond,
    "frobenius_cond": kFrobeniusCond, "nuclear_cond": kNuclearCond, "sum_cond": kSumCond,
    "product": kProduct, "cholesky_gradient": kCholeskyGradient, "eigh_gradient": kEighGradient,
}
SLOTS = {
    "a": kA, "b": kB, "tau": kTau, "pivots": kPivots, "prior": kPrior, "info": kInfo,
    "x": kX, "y": kY, "z": kZ, "cutoff": kCutoff, "values": kValues, "rank": kRank,
}
FACTORED, NO_PIVOTING, TRANSPOSE, CONJUGATE = kFactored, kNoPivoting, kTranspose, kConjugate
POSITIVE, TRIANGULAR, UPPER, UNIT_DIAGONAL = kPositive, kTriangular, kUpper, kUnitDiagonal
HOUSEHOLDER, COLUMN_PIVOTING = kHouseholder, kColumnPivoting
COMPLETE, HERMITIAN, SINGULAR, VECTORS = kComplete, kHermitian, kSingular, kVectors
SPECTRUM, ABSOLUTE, SMALLEST, PANEL, GANG = kSpectrum, kAbsolute, kSmallest, kPanel, kCooperative
KINDS = {"value": VALUE, "real": REAL, "index": INDEX, "rank": RANK, "long rank": LONG_RANK}
LETTERS = "mnrk"
OPERATIONS = {}  # By key.
AbstractResult = namedtuple("AbstractResult", "input_cores outputs cutoff")
TOO_LARGE = "one matrix must hold fewer than 2**31 elements."

cdef enum:
    M, N, R, K
    MAX_ELEMENTS = 2147483647


cdef class Argument:
    """An input or an output.

    `core` has a letter for each core dimension: m and n are the matrix's, r is the smaller of
    them, and k counts right-hand sides. An input with k may be one vector. `kind` is in KINDS.
    """

    def __init__(self, str name, str slot, str core, str kind="value"):
        self.name, self.slot, self.kind, self.ndim = name, SLOTS[slot], KINDS[kind], len(core)
        self.letters = core
        for axis in range(self.ndim):
            self.core[axis] = LETTERS.index(core[axis])


cdef Argument labelled(Argument argument, str label):
    cdef Argument copy = Argument.__new__(Argument)
    copy.name, copy.slot, copy.kind = argument.name, argument.slot, argument.kind
    copy.ndim, copy.core, copy.label = argument.ndim, argument.core, label
    copy.letters = argument.letters
    return copy


cdef class Operation:
    """A public function's routine and arguments.

    `result` makes the returned object from several outputs. An operation with a `fault` raises
    for a matrix that fails, in the fault's words.
    """

    def __init__(
        self, str name, str routine, inputs, outputs, *, int flags=0, result=None, fault=None
    ):
        self.name, self.routine, self.flags = name, ROUTINES[routine], flags
        self.result, self.fault, self.raises = result, fault, fault is not None
        self.inputs = tuple([labelled(x, f"{name}: {x.name}") for x in inputs])
        self.outputs = tuple([
            labelled(x, f"{name}: out" if len(outputs) == 1 else f"{name}: out's {x.name}")
            for x in outputs
        ])
        self.info = labelled(Argument("info", "info", "", "index"), f"{name}: info")
        listed = " ".join([f"{x.name}:{x.letters}" for x in (*inputs, *outputs)])
        self.key = f"{name} {routine} {flags} {listed}"
        OPERATIONS[self.key] = self

    def __reduce__(self):
        return operation_with, (self.key,)

    def arrays_of(self, result):
        """Take apart what the operation returns."""
        if len(self.outputs) == 1:
            return (result,)
        return (result if isinstance(result, tuple) else result._arrays())[: len(self.outputs)]

    def result_of(self, arrays, bint return_info):
        """Put together what the operation returns. Any info comes last."""
        count = len(self.outputs)
        result = arrays[0] if count == 1 else self.result(*arrays[:count])
        return (result, arrays[-1]) if return_info else result


def operation_with(key):
    return OPERATIONS[key]


cdef bint is_complex(int dtype) noexcept:
    return dtype == kComplex64 or dtype == kComplex128


cdef bint is_single(int dtype) noexcept:
    return dtype == kFloat32 or dtype == kComplex64 or dtype == kFloat16 or dtype == kBfloat16


cdef class Binding:
    """An operation with the sizes, batch shape and dtype that its inputs give it."""

    cdef int core_dims(self, Argument argument) noexcept:
        return argument.ndim - (self.vector and argument.ndim == 2 and argument.core[1] == K)

    cdef tuple shape_of(self, Argument argument):
        cdef list shape = [self.batch[dim] for dim in range(self.ndim)]
        cdef double elements = 1
        for axis in range(self.core_dims(argument)):
            shape.append(self.sizes[argument.core[axis]])
            elements *= self.sizes[argument.core[axis]]
        if elements > <int>MAX_ELEMENTS:
            raise ValueError(f"{argument.label} would have shape {tuple(shape)}, but {TOO_LARGE}")
        return tuple(shape)

    cdef int dtype_of(self, Argument argument) except -1:
        if argument.kind == INDEX or argument.kind == RANK:
            return kInt32
        if argument.kind == LONG_RANK:
            return kInt64
        if argument.kind == REAL:
            return kFloat32 if is_single(self.dtype) else kFloat64
        return self.dtype

    cdef str vector_hint(self, list views):
        a, b = views[0].shape, views[-1].shape
        if reads_b(self.operation.routine) and len(b) > 1 and b[-1] == a[-2]:
            return " For a stack of vectors, pass b[..., None]."
        return ""

    cdef object mismatch(self, Argument argument, View view, list views):
        """Return the error for an input whose core dimensions are wrong."""
        start = f"{argument.label} has shape {view.shape}, but"
        if argument.slot == kA:
            if view.ndim < 2:
                return LinAlgError(f"{start} must have at least two dimensions.")
            return LinAlgError(f"{start} its matrices must be square.")
        if view.ndim == 0:
            return ValueError(f"{start} must have at least one dimension.")
        letters = [argument.core[axis] for axis in range(self.core_dims(argument))]
        expected = ", ".join(["k" if i == K else str(self.sizes[i]) for i in letters])
        return (LinAlgError if self.operation.routine == kLstsq else ValueError)(
            f"{start} must have shape (..., {expected}) to match "
            f"{self.operation.inputs[0].name} of shape {views[0].shape}.{self.vector_hint(views)}"
        )

    cdef int read_core(self, Argument argument, View view, list views) except -1:
        cdef int dims = self.core_dims(argument), axis
        cdef double elements = 1
        if view.ndim < dims:
            raise self.mismatch(argument, view, views)
        for axis in range(dims):
            size = view.extent[view.ndim - dims + axis]
            known = &self.sizes[argument.core[axis]]
            if 0 <= known[0] != size:
                raise self.mismatch(argument, view, views)
            known[0] = size
            elements *= max(size, 1)
        if elements > <int>MAX_ELEMENTS:
            raise ValueError(f"{argument.label} has shape {view.shape}, but {TOO_LARGE}")

    cdef int broadcast(self, Argument argument, View view, list views) except -1:
        cdef int own = view.ndim - self.core_dims(argument), ndim = max(own, self.ndim), back
        cdef int64 merged[MAX_DIMS]
        for back in range(1, ndim + 1):
            old = self.batch[self.ndim - back] if back <= self.ndim else 1
            new = view.extent[own - back] if back <= own else 1
            if old != new and old != 1 and new != 1:
                raise ValueError(
                    f"{argument.label} has shape {view.shape}, whose batch shape "
                    f"{view.shape[:own]} does not broadcast with {as_tuple(self.batch, self.ndim)}."
                    + self.vector_hint(views)
                )
            merged[ndim - back] = new if old == 1 else old
        self.batch, self.ndim = merged, ndim


cdef Binding bind(Operation operation, list views):
    """Check the inputs against the operation."""
    cdef Binding binding = Binding.__new__(Binding)
    cdef Argument argument
    cdef View view
    cdef bint any_complex = False, all_single = True
    binding.operation, binding.sizes = operation, [-1, -1, -1, -1]
    for i in range(len(views)):
        argument, view = operation.inputs[i], views[i]
        if argument.ndim == 2 and argument.core[1] == K and view.ndim == 1:
            binding.vector, binding.sizes[<int>K] = True, 1
        binding.read_core(argument, view, views)
        binding.broadcast(argument, view, views)
        if argument.slot == kA and not binding.vector:
            binding.sizes[<int>R] = min(view.extent[view.ndim - 2], view.extent[view.ndim - 1])
        if argument.kind == VALUE:
            any_complex |= is_complex(view.dtype)
            all_single &= is_single(view.dtype)
        elif argument.kind == REAL:
            if is_complex(view.dtype):
                raise TypeError(
                    f"{argument.label} has dtype {DTYPE_NAMES[view.dtype]}, but must be real."
                )
        elif "int" not in DTYPE_NAMES[view.dtype]:
            raise TypeError(
                f"{argument.label} has dtype {DTYPE_NAMES[view.dtype]}, but must hold integers."
            )
    if operation.routine == kSolve and 0 <= binding.sizes[<int>M] < binding.sizes[<int>N]:
        raise LinAlgError(
            f"{(<Argument>operation.inputs[0]).label} has shape {views[0].shape}, but its matrices "
            "must have at least as many rows as columns."
        )
    if kCond <= operation.routine <= kSumCond and binding.sizes[<int>R] == 0:
        raise LinAlgError(
            f"cond: x has shape {views[0].shape}, but an empty matrix has no condition number."
        )
    if any_complex:
        binding.dtype = kComplex64 if all_single else kComplex128
    else:
        binding.dtype = kFloat32 if all_single else kFloat64
    return binding


def abstract_eval(Operation operation, shapes, dtypes, cutoff):
    """Check arrays that have no memory yet.

    Gives the letters of each input's core, the core shape and dtype of each output and then of
    info, and the value of `cutoff`.
    """
    cdef Argument x
    views = [
        View(None, 0, shape, None, dtype_code(dtype, x.label))
        for x, shape, dtype in zip(operation.inputs, shapes, dtypes)
    ]
    cdef Binding binding = bind(operation, views)
    cores = [x.letters[: binding.core_dims(x)] for x in operation.inputs]
    outputs = [
        (binding.shape_of(x)[binding.ndim :], DTYPE_NAMES[binding.dtype_of(x)])
        for x in (*operation.outputs, operation.info)
    ]
    extent = max(binding.sizes[<int>M], binding.sizes[<int>N], views[0].shape[-1])
    return AbstractResult(cores, outputs, cutoff(epsilon_of(binding.dtype), extent) if cutoff else 0.0)
