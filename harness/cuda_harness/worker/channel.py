"""What passes between the supervisor and the worker, and the socket that carries it."""

import os
import pickle
import struct
import time
from dataclasses import dataclass
from select import POLLIN, poll
from socket import socket
from typing import Any, Literal

import msgspec

from cuda_harness.backends.limits import Limits
from cuda_harness.example.request import Reply, Request
from cuda_harness.spec import Case
from cuda_harness.spec.case import Variant

BackendName = Literal["gpu", "cpu", "sanitizer"]


@dataclass(frozen=True)
class Start:
    backend: BackendName
    gpu_index: int = 0
    """Taken modulo the number of GPUs."""
    has_cores_to_spare: bool = False
    is_a_helper: bool = False


@dataclass(frozen=True)
class Ready:
    device: str
    limits: Limits
    driver: str | None = None
    gpu_count: int = 0
    free_memory: int | None = None


@dataclass(frozen=True)
class Test:
    """The requests that follow are examples of this test."""

    __test__ = False

    case: Case
    variant: Variant
    seed: int


_SPIN_SECONDS = 0.003
_HEADER = struct.Struct("cQ")
_PICKLED = b"P"
_ENCODER = msgspec.msgpack.Encoder()
_TAGS: dict[type, bytes] = {Request: b"Q", Reply: b"R"}
_DECODERS: dict[bytes, msgspec.msgpack.Decoder[Any]] = {
    tag: msgspec.msgpack.Decoder(type_) for type_, tag in _TAGS.items()
}


class Channel:
    """Requests and replies go as MessagePack, as pickling them would be a fifth of a small example's time.

    The framing is ours for the same reason: that of `multiprocessing` takes a dozen calls for each message.
    """

    def __init__(self, connection: socket) -> None:
        self.close = connection.close
        self.spins = False
        """Keep a core awake for a moment, as waking one can take longer than a small example does."""
        self._connection = connection
        self._poller = poll()
        self._poller.register(connection, POLLIN)

    def send(self, message: object) -> None:
        try:
            tag, body = _TAGS[type(message)], _ENCODER.encode(message)
        except (KeyError, OverflowError, UnicodeEncodeError):  # Another message, a huge size, an odd path.
            tag, body = _PICKLED, pickle.dumps(message)
        self._connection.sendall(_HEADER.pack(tag, len(body)) + body)

    def has_message(self) -> bool:
        return bool(self._poller.poll(0))

    def wait(self, milliseconds: int | None) -> bool:
        deadline = time.monotonic() + _SPIN_SECONDS * self.spins
        while time.monotonic() < deadline:
            if self._poller.poll(0):
                return True
            os.sched_yield()  # On a busy host, the other side may be waiting for this very core.
        return bool(self._poller.poll(milliseconds))

    def receive(self) -> Any:
        tag, size = _HEADER.unpack(self._read(_HEADER.size))
        body = self._read(size)
        return pickle.loads(body) if tag == _PICKLED else _DECODERS[tag].decode(body)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (piece := self._connection.recv(size - len(data))):
                raise EOFError
            data += piece
        return data
