"""The socket between the supervisor and the worker."""

import os
import time
from multiprocessing.connection import Connection
from select import POLLIN, poll
from typing import Any

_SPIN_SECONDS = 0.002


class Channel:
    def __init__(self, connection: "Connection[Any, Any]") -> None:
        self.send, self.close = connection.send, connection.close
        self._connection = connection
        self._poller = poll()
        self._poller.register(connection, POLLIN)

    def wait(self, milliseconds: int | None) -> bool:
        """Spins at first: waking a core that fell asleep takes longer than a small example does."""
        deadline = time.monotonic() + _SPIN_SECONDS
        while time.monotonic() < deadline:
            if self._poller.poll(0):
                return True
            os.sched_yield()
        return bool(self._poller.poll(milliseconds))

    def receive(self) -> Any:
        self.wait(None)
        return self._connection.recv()
