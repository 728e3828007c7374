import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import kerakit as kk


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_routes_follow_their_cells_and_are_told_apart():
    world = kk.GridWorld("S.#\n~ED", {"~": 4})
    plans = {
        "solver": kk.worlds.solve(world),
        "lost": ["down", "down"],
        "absent": None,
    }
    ax = kk.plots.plan(world, plans, Figure().subplots())
    solver, lost, _ = ax.get_lines()
    assert np.round(solver.get_xydata()).tolist() == [[0, 0], [1, 0], [1, 1], [2, 1]]
    assert np.round(lost.get_xydata()).tolist() == [[0, 0], [0, 1]]
    assert solver.get_xydata()[0].tolist() != lost.get_xydata()[0].tolist()
    assert legend(ax) == [
        "solver: cost 5",
        "lost: does not arrive",
        "absent: no plan",
        "# wall",
        "E enemy",
        "~ terrain, cost 4",
    ]


@pytest.mark.parametrize("name", ["_mine", r"$\nosuchcommand$", "a\\b"])
def test_names_are_drawn_as_typed(name):
    ax = kk.plots.plan("S$$D", {name: ["right"] * 3}, Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    assert legend(ax) == [f"{name}: arrives", "$ terrain"]


def test_without_axes_it_makes_a_pyplot_figure():
    ax = kk.plots.plan("SD", ["right"])
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)
