"""Keeps a Ctrl-C from being lost."""

import _thread
import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def never_dropped() -> Iterator[None]:
    """Repeats an interrupt that Python could not raise.

    It drops one that lands in a garbage collector's callback. JAX has such a callback,
    Keras imports JAX wherever it is installed, and tracing keeps the collector busy.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    report = sys.unraisablehook

    def repeat_or_report(event: Any) -> None:
        if event.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main).start()
        else:
            report(event)

    sys.unraisablehook = repeat_or_report
    try:
        yield
    finally:
        sys.unraisablehook = report
