"""The one search loop, and the strategies that choose its tokens."""

from kerakit.decoding.hypothesis import Hypothesis, collect_hypotheses
from kerakit.decoding.loop import Found, search_loop
from kerakit.decoding.searches import Beam, Greedy, Sample, Search

__all__ = [
    "Beam",
    "Found",
    "Greedy",
    "Hypothesis",
    "Sample",
    "Search",
    "collect_hypotheses",
    "search_loop",
]
