import gc
import os

import matplotlib
import pytest
from hypothesis import settings

import kerakit as kk

# The tests' models are tiny, so they take longer to compile than to run.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true",
)
# Threads of two workers that wait for each other on two cores only slow both.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
settings.load_profile("seeded")
matplotlib.use("agg")


@pytest.fixture(autouse=True, scope="module")
def spare_the_collector():
    """Traced graphs leave millions of objects, for each collection to walk."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def planner():
    """A default planner, trained on small maps. Tests must not train it further."""
    model = kk.Seq2SeqPlanner(seed=0)
    model.fit(*kk.worlds.sample(4096, size=range(5, 13), seed=0), verbose=0)
    return model
