import matplotlib
import pytest
from hypothesis import settings

import kerakit as kk

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
settings.load_profile("seeded")
matplotlib.use("agg")


@pytest.fixture(scope="session")
def planner():
    """A default planner, trained on small maps. Tests must not train it further."""
    model = kk.Seq2SeqPlanner(seed=0)
    model.fit(*kk.worlds.sample(4096, size=range(5, 13), seed=0), verbose=0)
    return model
