"""Evaluating a reference on data that its author never thought of."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Any

import numpy as np

from cuda_harness.errors import OverBudget
from cuda_harness.example.data import Data
from cuda_harness.spec.expression import Expression
from cuda_harness.spec.scope import BufferLookup

_MADE_UP = re.compile(r"invalid value encountered in cast|divide by zero encountered in .*(_divide|mod|der)")
"""NumPy goes on with an integer that means nothing."""
_OVERFLOW = re.compile(r"overflow encountered in (?:scalar )?(\w+)")
_SECONDS = 2.0
_SECONDS_PER_BYTE = 1e-6


def evaluate_watched(value: Expression, data: Data, buffers: BufferLookup) -> tuple[Any, set[str]]:
    """Also gives the NumPy functions that overflowed. Raises `OverBudget` if it hangs."""
    log = StringIO()
    with _time_limit(_SECONDS + _SECONDS_PER_BYTE * data.nbytes), np.errstate(all="log", call=log):
        result = data.scope.evaluate(value, buffers, quiet=False)
    if made_up := _MADE_UP.search(log.getvalue()):
        raise data.scope.error(value.span, made_up[0])
    return result, set(_OVERFLOW.findall(log.getvalue()))


class _TimeIsUp(BaseException):
    """Not an `Exception`, which the reference might catch."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """A loop that ends on basic data may never end on a zero. CPU time counts, so load does not matter."""

    def stop(*_: object) -> None:
        raise _TimeIsUp

    previous = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    except _TimeIsUp:
        raise OverBudget("the reference took too long") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
