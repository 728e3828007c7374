import ast

import pytest
from cases import ROOT, run_python

PACKAGE = ROOT / "kerakit"
MAY_NOT_IMPORT = {
    "worlds": ("keras", "kerakit.data"),
    "data": ("keras", "kerakit.training"),
    "callbacks": ("kerakit.training",),
    "decoding": ("kerakit.layers", "kerakit.worlds"),
    "layers": ("kerakit.training",),
    "plots": ("kerakit.callbacks",),
    "training": ("kerakit.layers",),
}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", MAY_NOT_IMPORT)
def test_imports_point_one_way(part):
    banned = (*MAY_NOT_IMPORT[part], "kerakit.models", "keras.src")
    if part != "training":
        banned += ("tensorflow", "jax", "torch")
    for path in (PACKAGE / part).glob("*.py"):
        for module in imported_modules(path):
            assert not f"{module}.".startswith(tuple(f"{b}." for b in banned)), path


def test_importing_changes_nothing_and_loads_nothing_heavy():
    script = """
import os, random, sys, warnings
import keras, numpy, pandas

def state():
    rng = numpy.random.get_state()[1].tolist()
    return dict(os.environ), random.getstate(), rng, list(warnings.filters)

before, modules = state(), set(sys.modules)
import kerakit
assert state() == before
print(sorted({name.split(".")[0] for name in set(sys.modules) - modules}))
"""
    assert run_python("-c", script).strip() == "['kerakit']"
