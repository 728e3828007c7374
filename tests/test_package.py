from cases import run_python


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
