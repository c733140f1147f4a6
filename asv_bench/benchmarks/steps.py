"""Whole steps of users' programs: fused, unfused, and on a peer."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import batchla

from .libraries import LIBRARIES

Functions = dict[str, Callable[..., Any]]


def kalman(
    linalg: Functions, x: Any, p: Any, seen: Any, noise: Any, motion: Any, drift: Any
) -> Any:
    """Predict six states, and update them from a sighting of the first three."""
    x, p = motion @ x, motion @ p @ motion.mT + drift
    factor = linalg["cholesky"](p[..., :3, :3] + noise)
    gain = linalg["trisolve"](factor, p[..., :3, :])
    surprise = linalg["trisolve"](factor, seen - x[..., :3, :])
    return x + gain.mT @ surprise, p - gain.mT @ gain


def stress(linalg: Functions, deformation: Any) -> Any:
    """Of a corotated elastic material, for a 3 x 3 deformation gradient."""
    u, _, vh = linalg["svd"](deformation)
    volume = linalg["det"](deformation)[..., None, None]
    pressure = (volume - 1) * volume * linalg["inv"](deformation).mT
    return (2 * (deformation - u @ vh) + pressure,)


def lmmse(linalg: Functions, channel: Any, received: Any, noise: Any) -> Any:
    """Estimate four complex symbols from what 16 antennas received."""
    matched = channel.conj().mT
    return (linalg["solve"](matched @ channel + noise, matched @ received),)


STEPS: Functions = {"kalman": kalman, "stress": stress, "lmmse": lmmse}


def arguments(step: str, count: int) -> list[NDArray[Any]]:
    random = np.random.default_rng(0)

    def normal(rows: int, cols: int) -> NDArray[Any]:
        return random.standard_normal((count, rows, cols), np.float32)

    def covariances(n: int) -> Any:
        root = normal(n, n)
        return batchla.matmul(root, root.mT) + np.eye(n)

    if step == "lmmse":
        return [normal(16, 8).view("c8"), normal(16, 2).view("c8"), np.eye(4, dtype="c8")]
    if step == "stress":
        return [(np.eye(3) + normal(3, 3) / 10).astype("f4")]
    model = np.eye(6) + np.eye(6, k=3), np.eye(6) / 100
    each = normal(6, 1), covariances(6), normal(3, 1), covariances(3)
    return [x.astype("f4") for x in (*each, *model)]


def prepare_step(way: str, device: str, step: str, count: int) -> Callable[..., object]:
    """As `prepare`. `way` is a library whose functions the step calls, and then any of "fused" and,
    for JAX, "switch". "fused" alone stands for "batchla fused".
    """
    name, *options = ("batchla fused" if way == "fused" else way).split()
    library = LIBRARIES[name](device == "gpu")
    functions = LIBRARIES["batchla"](False).functions if "fused" in options else library.functions
    call: Any = functools.partial(STEPS[step], functions)
    call = library.compiled(batchla.fuse(call) if "fused" in options else call)
    given = arguments(step, count)
    arrays = [*map(library.put, given)]
    if hasattr(call, "lower"):  # Turning JAX's switch clears the programs that `jit` keeps.
        switch = importlib.import_module("batchla.jax").enabled
        with switch() if "switch" in options else contextlib.nullcontext():
            call = call.lower(*arrays).compile()
    library.wait(results := call(*arrays))
    sample = [(x[-64:] if x.ndim > 2 else x).astype(np.result_type(x, float)) for x in given]
    expected = STEPS[step](LIBRARIES["batchla"](False).functions, *sample)
    for x, wide in zip(results, expected, strict=True):
        if not abs(library.get(x[-64:]) - wide).max() < 1e-4 * abs(wide).max():
            raise ArithmeticError(f"{way}'s {step} is wrong")
    return library.timed(call, *arrays)


class Steps:
    params = (
        ("fused", "batchla", "switch", "jitted fused", "jax switch"),
        ("gpu", "cpu"),
        tuple(STEPS),
    )
    param_names = ("way", "device", "step")

    def setup(self, way: str, device: str, step: str) -> None:
        if way == "switch":  # Each case has a process of its own.
            importlib.import_module("batchla.torch").enable()
            way = "torch"
        self.call = prepare_step(way, device, step, 2**20 if device == "gpu" else 2**15)

    def time_step(self, *_: object) -> None:
        self.call()
