"""Operations declared by their core shapes, and the shapes and dtypes that follow for a call."""

from batchla._record cimport (
    kA, kB, kBfloat16, kComplex64, kComplex128, kConjugate, kDet, kFactored, kFloat16, kFloat32,
    kFloat64, kInfo, kInt32, kInv, kLu, kNoPivoting, kPivots, kPrior, kSlogdet, kSolve, kTranspose,
    kUnpack, kX, kY, kZ,
)

from batchla._errors import LinAlgError
from batchla._view import DTYPE_NAMES

ROUTINES = {
    "lu": kLu, "solve": kSolve, "inv": kInv, "det": kDet, "slogdet": kSlogdet, "unpack": kUnpack
}
SLOTS = {
    "a": kA, "b": kB, "pivots": kPivots, "prior": kPrior, "info": kInfo, "x": kX, "y": kY, "z": kZ
}
FACTORED, NO_PIVOTING, TRANSPOSE, CONJUGATE = kFactored, kNoPivoting, kTranspose, kConjugate
MOST_ELEMENTS = 2**31 - 1


cdef class Argument:
    """An input or an output.

    `core` has a letter for each core dimension: m and n are the matrix's, r is the smaller of
    them, and k counts right-hand sides. `kind` is "value", "real" or "index".
    """

    def __init__(self, str name, str slot, str core, str kind="value"):
        self.name, self.slot, self.core, self.kind = name, SLOTS[slot], core, kind


cdef Argument labelled(Argument argument, str label):
    cdef Argument copy = Argument.__new__(Argument)
    copy.name, copy.slot, copy.core = argument.name, argument.slot, argument.core
    copy.kind, copy.label = argument.kind, label
    return copy


cdef class Operation:
    """A public function's routine and arguments.

    `result` makes the returned object from several outputs. An operation with a `remedy` raises
    for a singular matrix, with that advice.
    """

    def __init__(
        self, str name, str routine, inputs, outputs, *, int flags=0, result=None, str remedy=None
    ):
        self.name, self.routine, self.flags = name, ROUTINES[routine], flags
        self.result, self.remedy, self.raises = result, remedy, remedy is not None
        self.inputs = tuple([labelled(x, f"{name}: {x.name}") for x in inputs])
        self.outputs = tuple([
            labelled(x, f"{name}: out" if len(outputs) == 1 else f"{name}: out's {x.name}")
            for x in outputs
        ])
        self.info = labelled(Argument("info", "info", "", "index"), f"{name}: info")


cdef bint is_complex(int dtype) noexcept:
    return dtype == kComplex64 or dtype == kComplex128


cdef bint is_single(int dtype) noexcept:
    return dtype == kFloat32 or dtype == kComplex64 or dtype == kFloat16 or dtype == kBfloat16


cdef class Binding:
    """An operation with the sizes, batch shape and dtype that its inputs give it."""

    cdef str core_of(self, Argument argument):
        return argument.core.removesuffix("k") if self.vector else argument.core

    cdef tuple shape_of(self, Argument argument):
        return self.batch + tuple([self.sizes[letter] for letter in self.core_of(argument)])

    cdef int dtype_of(self, Argument argument) except -1:
        if argument.kind == "index":
            return kInt32
        if argument.kind == "real":
            return kFloat32 if is_single(self.dtype) else kFloat64
        return self.dtype

    cdef str vector_hint(self, list views):
        cdef View a = views[0], b = views[-1]
        if self.operation.routine == kSolve and len(b.shape) > 1 and b.shape[-1] == a.shape[-1]:
            return " For a stack of vectors, pass b[..., None]."
        return ""

    cdef int read_core(self, Argument argument, View view, list views) except -1:
        core, shape = self.core_of(argument), view.shape
        error = LinAlgError if argument.slot == kA else ValueError
        if len(shape) < len(core):
            raise error(
                f"{argument.label} has shape {shape}, but must have at least "
                + ("one dimension." if argument.slot != kA else "two dimensions.")
            )
        elements = 1
        for letter, size in zip(core, shape[len(shape) - len(core):]):
            elements *= size
            if self.sizes.setdefault(letter, size) == size:
                continue
            if argument.slot == kA:
                raise error(f"{argument.label} has shape {shape}, but its matrices must be square.")
            expected = ", ".join([str(self.sizes.get(letter, letter)) for letter in core])
            raise error(
                f"{argument.label} has shape {shape}, but must have shape (..., {expected}) to "
                f"match {self.operation.inputs[0].name} of shape {views[0].shape}."
                + self.vector_hint(views)
            )
        if elements > MOST_ELEMENTS or elements == 0 and max(self.sizes.values()) > MOST_ELEMENTS:
            raise ValueError(
                f"{argument.label} has shape {shape}, but one matrix must hold fewer than "
                "2**31 elements."
            )

    cdef int broadcast(self, Argument argument, View view, list views) except -1:
        cdef tuple batch = view.shape[:len(view.shape) - len(self.core_of(argument))]
        if batch == self.batch or not self.batch:
            self.batch = batch
            return 0
        padding = len(self.batch) - len(batch)
        merged = []
        for old, new in zip((1,) * -padding + self.batch, (1,) * padding + batch):
            if old != new and old != 1 and new != 1:
                raise ValueError(
                    f"{argument.label} has shape {view.shape}, whose batch shape {batch} does not "
                    f"broadcast with {self.batch}." + self.vector_hint(views)
                )
            merged.append(new if old == 1 else old)
        self.batch = tuple(merged)


cdef Binding bind(Operation operation, list views):
    """Check the inputs against the operation."""
    cdef Binding binding = Binding.__new__(Binding)
    cdef Argument argument
    cdef View view
    cdef bint any_complex = False, all_single = True
    binding.operation, binding.sizes, binding.batch = operation, {}, ()
    for argument, view in zip(operation.inputs, views):
        if argument.slot == kB:
            binding.vector = len(view.shape) == 1
        binding.read_core(argument, view, views)
        binding.broadcast(argument, view, views)
        if argument.slot == kA:
            binding.sizes["r"] = min(view.shape[-2], view.shape[-1])
        if argument.kind == "value":
            any_complex |= is_complex(view.dtype)
            all_single &= is_single(view.dtype)
        elif "int" not in DTYPE_NAMES[view.dtype]:
            raise TypeError(
                f"{argument.label} has dtype {DTYPE_NAMES[view.dtype]}, but must hold integers."
            )
    if any_complex:
        binding.dtype = kComplex64 if all_single else kComplex128
    else:
        binding.dtype = kFloat32 if all_single else kFloat64
    return binding
