"""Makes Ctrl-C and SIGTERM end a run once: never lost, and never at the cost of its reports."""

import signal
import threading
import time
from functools import partial
from typing import Any

import pytest

from cuda_harness.plugin.names import MARKER

# Signals come in bursts, as from a terminal and then from tox. They are held off only for a while,
# so that a teardown that hangs can still be stopped.
_SECONDS_TO_UNWIND = 5
_SECONDS_TO_REPORT = 60


class Interrupts:
    def __init__(self) -> None:
        self._pending = False
        self._held_until = 0.0

    def watch(self, config: pytest.Config) -> None:
        """`timeout`, Slurm and CI runners end a job with SIGTERM, which would otherwise lose its results."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or config.pluginmanager.is_registered(self):
            return
        config.pluginmanager.register(self, "cuda_harness.interrupts")
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) in (signal.default_int_handler, signal.SIG_DFL):
                config.add_cleanup(partial(_restore, number, signal.signal(number, self._on_signal)))

    def raise_if_pending(self) -> None:
        """Python drops an exception that is raised in a gc callback or a `__del__`, so ours is repeated."""
        if self._pending:
            self._hold(_SECONDS_TO_UNWIND)
            raise KeyboardInterrupt

    def pytest_runtest_makereport(self, item: pytest.Item) -> None:
        """A test that is no case may signal itself, and catch that on purpose."""
        if item.get_closest_marker(MARKER) is None:
            self._pending, self._held_until = False, 0.0

    def pytest_runtest_logfinish(self) -> None:
        self.raise_if_pending()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Comes before our reports, `--junitxml` and the summary."""
        self._hold(_SECONDS_TO_REPORT)

    def _hold(self, seconds: float) -> None:
        self._held_until = time.monotonic() + seconds

    def _on_signal(self, *_: object) -> None:
        self._pending = True
        if time.monotonic() >= self._held_until:
            self.raise_if_pending()


def _restore(number: signal.Signals, handler: Any) -> None:
    signal.signal(number, handler)
