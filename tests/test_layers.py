"""Imports, cimports and includes only go down. docs/development.md draws the layers."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
HEADERS = ROOT / "include/batchla"

# From the top. A layer may use itself and the later lines, but not the others on its own line.
MODULE_LAYERS = """
    __main__
    _tuner _precompiler torch jax
    __init__
    _inspect
    cython_api vendor
    _capi
    _frameworks
    _derivatives
    _fuse
    _ops
    _device_array
    _frontend
    _dispatch
    _backends.native _backends.simd
    _backends.lapack_style
    _backends.launchers
    _backends
    _plans
    _runtime
    _core scalars vendor.constants
"""
HEADER_LAYERS = """
    kernels device
    routines
    algorithms
    simt cpu
    passes vendor
    math
    core
"""
IMPORT = re.compile(
    r"^ *from (batchla[\w.]*) c?import (\([^)]*\)|.*)|^ *c?import (batchla[\w.]*)"
    r"|import_module\(f?\"(batchla[\w.]*\w)",
    re.M,
)


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts[1:]
    return ".".join(parts[:-1] if parts[-1] == "__init__" and parts[1:] else parts)


def imports():
    """What each module imports or cimports, from any of its files."""
    paths = [*ROOT.glob("pyx/**/*.pyx"), *ROOT.glob("batchla/**/*.py")]
    paths += ROOT.glob("batchla/**/*.pxd")
    graph = {module_name(path): set() for path in paths}
    for path in paths:
        for package, names, *whole in IMPORT.findall(path.read_text("utf-8")):
            wanted = [f"{package}.{name}" for name in re.findall(r"(\w+)(?: as \w+)?", names)]
            for name in wanted or [max(whole)]:
                name = name.partition(".")[2]
                found = name if name in graph else name.rpartition(".")[0] or "__init__"
                graph[module_name(path)].add(found)
    return {module: used - {module} for module, used in graph.items()}


def includes():
    return {
        str(path.relative_to(HEADERS)): set(
            re.findall(r'#include "batchla/(.+)"', path.read_text("utf-8"))
        )
        for path in HEADERS.rglob("*.*")
    }


GRAPHS = {"modules": (imports, MODULE_LAYERS), "headers": (includes, HEADER_LAYERS)}


@pytest.mark.parametrize(("read", "layers"), GRAPHS.values(), ids=GRAPHS)
def test_nothing_uses_a_higher_layer(read, layers):
    depths = {name: i for i, line in enumerate(layers.splitlines()) for name in line.split()}

    def layer_of(name):
        found = [layer for layer in depths if re.match(rf"{layer}\b", name)]
        assert found, f"{name} is in no layer."
        return max(found, key=len)

    uses = [(user, used) for user, each in read().items() for used in each]
    assert len(uses) > 100
    assert not [
        f"{user} uses {used}"
        for user, used in uses
        if layer_of(user) != layer_of(used) and depths[layer_of(user)] >= depths[layer_of(used)]
    ]


@pytest.mark.parametrize("read", [imports, includes])
def test_no_layer_has_a_cycle(read):
    graph = read()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_team_algorithms_learn_their_place_only_from_their_group():
    """So one kernel can run several, each on the threads and the memory that it is handed."""
    graph = includes()
    headers = {name for name in graph if re.search(r"algorithms/.*/team", name)}
    assert headers
    while more := set().union(*(graph[name] for name in headers)) - headers:
        headers |= more
    headers.remove("simt/group.cuh")
    own_place = re.compile(r"threadIdx|blockDim|blockIdx\.x|::shared_memory\(")
    assert not [name for name in headers if own_place.search((HEADERS / name).read_text("utf-8"))]
