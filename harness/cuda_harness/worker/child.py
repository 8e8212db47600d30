"""The worker's own side. Its standard output is the kernel's, so messages have a socket."""

import fcntl
import gc
import os
import signal
import sys
import traceback
from bdb import BdbQuit
from functools import lru_cache
from platform import machine
from socket import socket
from typing import NoReturn

from cuda_harness.backends.protocol import Backend, Builds
from cuda_harness.build import Program
from cuda_harness.errors import CaseError, Unavailable, Unsupported, WorkerSpent
from cuda_harness.example.examiner import Examiner
from cuda_harness.example.request import Reply, Request
from cuda_harness.worker.channel import Channel, Ready, Start, Test
from cuda_harness.worker.status import Status


class RememberingBackend:
    """Keeps builds loaded, for the sizes that share them."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._remembered = lru_cache(maxsize=16)(self._attempt)
        self.limits = backend.limits

    @property
    def lost(self) -> bool:
        return self._backend.lost

    def build(self, program: Program) -> Builds:
        if isinstance(builds := self._remembered(program), str):
            raise Unsupported(builds)
        return builds

    def forget(self) -> None:
        self._remembered.cache_clear()

    def _attempt(self, program: Program) -> Builds | str:
        try:
            return self._backend.build(program)
        except Unsupported as cause:
            return str(cause)


def main() -> NoReturn:
    channel, status = Channel(socket(fileno=int(sys.argv[1]))), Status(int(sys.argv[2]), sys.stdout.fileno())
    _die_with_the_supervisor()
    sys.breakpointhook = _refuse_to_debug
    try:
        start = channel.receive()
        channel.spins = start.has_cores_to_spare
        backend, ready = _open(start)
        gc.freeze()  # The modules' objects would be most of every collection.
        channel.send(ready)
        _serve(channel, RememberingBackend(backend), status)
    except Unavailable as cause:
        channel.send(cause)
    except WorkerSpent as cause:
        print(cause, flush=True)
    except EOFError:
        pass
    # An orderly exit would have PyCUDA clean up a context that may be dead, and abort.
    os._exit(0)


def _die_with_the_supervisor() -> None:
    """However it ends, its end of our standard input closes, and Linux then kills us and our compilers.

    That needs no code of ours to run, which a long call into C would prevent.
    """
    lifeline = os.dup(0)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Or a reference that asks for input would wait for ever.


def _refuse_to_debug(*_: object, **__: object) -> NoReturn:
    raise BdbQuit


def _open(start: Start) -> tuple[Backend, Ready]:
    if start.backend == "cpu":
        from cuda_harness.backends.emulation import CpuBackend

        return CpuBackend(), Ready(machine(), CpuBackend.limits)
    from cuda_harness.backends.gpu import Gpu, GpuBackend, SanitizerBackend

    device = Gpu(start.gpu_index)
    backend = SanitizerBackend(device) if start.backend == "sanitizer" else GpuBackend(device)
    return backend, Ready(device.name, device.limits, device.driver_version, device.count, device.free_memory)


def _serve(channel: Channel, backend: RememberingBackend, status: Status) -> None:
    while True:
        channel.wait(None)
        message = channel.receive()
        if isinstance(message, Test):
            backend.forget()  # The files may have been edited since the last test.
            examiner = Examiner(message.case, message.variant, message.seed, backend, status)
            continue
        answer = _answer(examiner, message)
        if backend.lost and not isinstance(answer, Reply):
            return  # The supervisor charges the exit to the example.
        channel.send(answer)


def _answer(examiner: Examiner, request: Request) -> Reply | CaseError:
    try:
        return examiner.examine(request)
    except WorkerSpent:
        raise
    except (CaseError, Unavailable) as error:
        return CaseError(str(error))
    except MemoryError as error:
        return CaseError(f"out of memory at {request.sizes}: {error}. Lower --cuda-memory.")
    except Exception:
        return CaseError(f"a fault in the harness itself, at {request.sizes}:\n\n{traceback.format_exc()}")


if __name__ == "__main__":
    main()
