"""What passes between the supervisor and the worker, besides an example's `Request` and `Reply`."""

from dataclasses import dataclass
from typing import Literal

from cuda_harness.backends.limits import Limits
from cuda_harness.spec import Case
from cuda_harness.spec.case import Variant

BackendName = Literal["gpu", "cpu", "sanitizer"]


@dataclass(frozen=True)
class Start:
    backend: BackendName
    gpu_index: int = 0
    """Taken modulo the number of GPUs."""
    has_cores_to_spare: bool = False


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
