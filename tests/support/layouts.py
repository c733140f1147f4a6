"""The ways in which users' arrays lie in memory."""

import numpy as np


def inside_buffer(x, offset):
    moved = np.ndarray(x.shape, x.dtype, np.zeros(x.nbytes + offset, np.uint8), offset)
    moved[...] = x
    return moved


def padded(x):
    return np.pad(x.repeat(2, axis=-1), 1)[(slice(1, -1),) * x.ndim][..., ::2]


def field_of_record(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "transposed": lambda x: x.mT.copy().mT,
    "fortran": np.asfortranarray,
    "padded": padded,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "one element in": lambda x: inside_buffer(x, x.itemsize),
    "half an element in": lambda x: inside_buffer(x, x.itemsize // 2),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "record field": field_of_record,
    "read-only": read_only,
}
