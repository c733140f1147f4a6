"""Walks and compares results, whether they are arrays, tuples or stored factors."""

from dataclasses import is_dataclass, replace

from numpy.testing import assert_array_equal


def array_fields(result):
    return {name: x for name, x in vars(result).items() if not isinstance(x, bool | None)}


def map_fields(function, result):
    return replace(result, **{name: function(x) for name, x in array_fields(result).items()})


def to_host(x):
    if is_dataclass(x):
        return map_fields(to_host, x)
    if isinstance(x, tuple):
        return getattr(type(x), "_make", tuple)(map(to_host, x))
    return x.to_host() if hasattr(x, "to_host") else x


def arrays_of(result):
    """Flatten a result."""
    if is_dataclass(result):
        return list(array_fields(result).values())
    if isinstance(result, tuple):
        return [array for part in result for array in arrays_of(part)]
    return [] if result is None else [result]


def assert_same(result, expected):
    for ours, theirs in zip(arrays_of(result), arrays_of(expected), strict=True):
        assert_array_equal(ours, theirs, strict=True)
