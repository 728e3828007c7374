"""The clock and the memory gauge that the benchmarks share."""

import re
import statistics
import time
from pathlib import Path


def memory(field="VmHWM"):
    """This process's peak (VmHWM) or present (VmRSS) memory on Linux, in MB."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def timed(function):
    """Returns the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def time_calls(function, repeats=True):
    """Returns a first call's seconds, the median of later ones in ms, and peak MB."""
    first, later = timed(function)[0], []
    while repeats and sum(later) < (0.2 if len(later) >= 3 else 1.5):
        later.append(timed(function)[0])
    return first, statistics.median(later) * 1000 if later else None, memory()


def measure(name, function, repeats=0):
    """Prints a first call's time and the median of some more; returns its result."""
    first, result = timed(function)
    later = [timed(function)[0] for _ in range(repeats)]
    warm = f", warm {statistics.median(later) * 1000:.2f} ms" if repeats else ""
    print(f"  {name}: first {first:.3f} s{warm}, peak {memory():.0f} MB", flush=True)
    return result
