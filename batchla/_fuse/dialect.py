"""The arguments' array library, as the array API standard shows it."""

from collections.abc import Iterable, Sequence
from typing import Any

import array_api_compat
import numpy as np

from batchla._core.table import DTYPE_NAMES
from batchla._frontend.view import dtype_code
from batchla._fuse.elementwise import BOOL, COMPLEX, INTEGER, REAL, kind_of
from batchla._fuse.program import Form, Value

_NUMBERS = {BOOL: True, INTEGER: 1, REAL: 1.0, COMPLEX: 1j}
_NARROWER = {"int64": "int32", "float64": "float32", "complex128": "complex64"}


def dtype_name(dtype: Any) -> str:
    """Take any library's dtype, its name, or a scalar type."""
    if isinstance(dtype, type):
        dtype = np.dtype(dtype)
    if not isinstance(dtype, np.dtype):  # The standard gives a dtype no name but its str.
        dtype = str(dtype).rpartition(".")[2]
    return DTYPE_NAMES[dtype_code(dtype, "A value in a fused function")]


def example_of(x: Value) -> Any:
    """Return a number that is promoted as `x` is."""
    return np.dtype(x.dtype).type(1) if x.form is Form.NUMPY_SCALAR else _NUMBERS[kind_of(x.dtype)]


class Dialect:
    """Its own rules of promotion hold in a trace, so a fused function has the plain one's dtypes.

    Other arrays follow NumPy's. On a GPU they have no arithmetic, as a `DeviceArray` has none.
    """

    def __init__(self, like: Any, is_on_gpu: bool, is_staged: bool) -> None:
        is_standard = array_api_compat.is_array_api_obj(like)
        self.has_arithmetic = is_standard or not is_on_gpu
        like = like if is_standard else np.empty(0)
        self.xp: Any = array_api_compat.array_namespace(like)
        self.device = None if is_staged else array_api_compat.device(like)
        self.is_pytorch = array_api_compat.is_torch_namespace(self.xp)
        defaults = self.xp.__array_namespace_info__().default_dtypes()
        self.default_real = dtype_name(defaults["real floating"])
        self.default_integer = dtype_name(defaults["integral"])
        # JAX has no 64-bit dtypes until they are enabled.
        self.substitutes = _NARROWER if self.default_integer == "int32" else {}
        self.is_single = is_staged and bool(self.substitutes)  # Not even batchla's operations have.
        # PyTorch takes NumPy's scalars for Python's numbers.
        widened = self.xp.result_type(self.xp.float32, np.float64(1))
        self.scalars_keep_dtypes = dtype_name(widened) == "float64"

    def dtype(self, name: str) -> Any:
        dtype = getattr(self.xp, self.substitutes.get(name, name))
        return np.dtype(dtype) if isinstance(dtype, type) else dtype

    def promoted(self, values: Sequence[Value], by_operator: bool = False) -> str:
        """A number that does not keep its dtype takes that of the array that it meets."""
        forms = {Form.ARRAY, Form.NUMPY_SCALAR} if self.scalars_keep_dtypes else {Form.ARRAY}
        keepers = [x for x in values if x.form in forms]
        if by_operator and self.is_pytorch:  # So does a tensor with no dimensions.
            larger = [x for x in keepers if x.shape or x.sources]
            keepers = larger if {REAL, COMPLEX} & {kind_of(x.dtype) for x in larger} else keepers
        dtypes = [x.dtype for x in keepers] or ["bool"]
        numbers = [_NUMBERS[kind_of(x.dtype)] for x in values if x not in keepers]
        return dtype_name(self.xp.result_type(*map(self.dtype, dtypes), *numbers))

    def operand_dtype(self, x: Value) -> str:
        """Return the dtype in which an operation gets a matrix."""
        if not self.is_single:
            return x.dtype
        return "complex64" if kind_of(x.dtype) == COMPLEX else "float32"

    def common(self, dtypes: Iterable[str]) -> str:
        return self.promoted([Value((), dtype) for dtype in dtypes])

    def array_dtype(self, x: Value) -> str:
        """Return the dtype of the array that this library makes of a value."""
        return self.promoted([x]) if x.form is Form.PYTHON_NUMBER else self.common([x.dtype])

    def adopt(self, array: Any) -> Any:
        """Return an argument as an array of this library."""
        if not self.has_arithmetic:
            return array
        is_standard = array_api_compat.is_array_api_obj(array)
        if isinstance(array, np.ndarray) or not (is_standard or hasattr(array, "__dlpack__")):
            array = np.asarray(array)
            if array_api_compat.is_numpy_namespace(self.xp):
                return array
            return self.put(array.astype(array.dtype.newbyteorder("=")))
        is_own = is_standard and array_api_compat.array_namespace(array) is self.xp
        return array if is_own else self.xp.from_dlpack(array)

    def put(self, array: Any) -> Any:
        return self.xp.asarray(array.copy(), device=self.device)
