"""The socket between the supervisor and the worker."""

import pickle
import time
from multiprocessing.connection import Connection
from select import POLLIN, poll
from typing import Any

import msgspec

from harness.example.request import Reply, Request

_SPIN_SECONDS = 0.003
_ENCODER = msgspec.msgpack.Encoder()
_TAGS: dict[type, bytes] = {Request: b"Q", Reply: b"R"}
_DECODERS: dict[bytes, msgspec.msgpack.Decoder[Any]] = {
    tag: msgspec.msgpack.Decoder(type_) for type_, tag in _TAGS.items()
}


class Channel:
    """Requests and replies go as MessagePack, as pickling them would be a fifth of a small example's time."""

    def __init__(self, connection: "Connection[Any, Any]") -> None:
        self.close = connection.close
        self.spins = False
        """Keep a core awake for a moment, as waking one can take longer than a small example does."""
        self._connection = connection
        self._poller = poll()
        self._poller.register(connection, POLLIN)

    def send(self, message: object) -> None:
        try:
            data = _TAGS[type(message)] + _ENCODER.encode(message)
        except (KeyError, OverflowError, UnicodeEncodeError):  # Another message, a huge size, an odd path.
            data = pickle.dumps(message)
        self._connection.send_bytes(data)

    def wait(self, milliseconds: int | None) -> bool:
        deadline = time.monotonic() + _SPIN_SECONDS * self.spins
        while time.monotonic() < deadline:
            if self._poller.poll(0):
                return True
        return bool(self._poller.poll(milliseconds))

    def receive(self) -> Any:
        data = self._connection.recv_bytes()
        return decoder.decode(data[1:]) if (decoder := _DECODERS.get(data[:1])) else pickle.loads(data)
