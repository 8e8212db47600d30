"""A sign of life from a test that takes long."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext

import pytest

from cuda_harness.report.record import ExampleRecord
from cuda_harness.report.words import counted, duration, sizes_text

SECONDS_BETWEEN_LINES = 30
SECONDS_OF_A_LONG_COMPILE = 15


class Progress:
    def __init__(
        self, name: str, say: Callable[[str], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._name = name
        self._say = say
        self._clock = clock
        self._started = self._last_said = clock()
        self._examples = 0
        self._failing = 0

    def __call__(self, example: ExampleRecord) -> None:
        self._examples += 1
        self._failing += example.verdict.is_failure
        now = self._clock()
        if now - self._last_said >= SECONDS_BETWEEN_LINES:
            self._last_said = now
            self._say(
                f"{self._name}: {counted(self._examples, 'example')} in {duration(now - self._started)}, "
                f"{self._failing:,} failing, now at {sizes_text(example.sizes)}"
            )

    def compiling(self, seconds: float) -> None:
        now = self._clock()
        if min(seconds, now - self._last_said) >= SECONDS_OF_A_LONG_COMPILE:
            self._last_said = now
            self._say(f"{self._name}: compiling for {duration(seconds)} so far; later runs reuse the build")


def say_past_capture(config: pytest.Config, line: str) -> None:
    """Writes to stderr, the one stream that reaches the terminal from an xdist worker too."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        print(f"\ncuda: {line}", end=" ", file=sys.stderr, flush=True)
