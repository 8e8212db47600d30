"""Which function answers which call."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

from cuda_harness.host.runtime import StandIn

F = TypeVar("F", bound=Callable[..., int | None])


def _low_half_signed(word: int) -> int:
    return (word + 2**31) % 2**32 - 2**31


Int = Annotated[int, _low_half_signed]
"""C's `int`, whose register may hold anything above it. A plain `int` is a pointer or a `size_t`."""


def _low_half(word: int) -> int:
    return word % 2**32


Unsigned = Annotated[int, _low_half]


class Answer(NamedTuple):
    function: Callable[..., int | None]
    readers: Sequence[Callable[[int], int]]

    def __call__(self, runtime: StandIn, words: Any) -> int:
        return (
            self.function(runtime, *[read(word) for read, word in zip(self.readers, words, strict=False)])
            or 0
        )


ANSWERS: dict[str, Answer] = {}


def answers(*names: str) -> Callable[[F], F]:
    """The function takes the runtime and the call's first arguments, and returns None for success.

    A parameter with a default is one that only the calls with "Async" in their names have.
    """

    def register(function: F) -> F:
        _, *parameters = inspect.signature(function).parameters.values()
        for name in names:
            passed = (each for each in parameters if each.default is each.empty or "Async" in name)
            ANSWERS[name] = Answer(
                function, [getattr(each.annotation, "__metadata__", [int])[0] for each in passed]
            )
        return function

    return register
