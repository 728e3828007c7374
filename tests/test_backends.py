"""Runs the tests marked `brief` on the backends other than TensorFlow."""

from importlib.util import find_spec

import pytest
from cases import ROOT, run_python


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_the_brief_suite_passes(backend):
    if find_spec(backend) is None:
        pytest.skip(f"{backend} is not installed")
    arguments = ("-m", "pytest", "-q", "-m", "brief", "-p", "no:cacheprovider")
    settings = {"KERAS_BACKEND": backend, "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    assert " passed" in run_python(*arguments, cwd=ROOT, **settings)
