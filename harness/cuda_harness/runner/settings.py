"""What the user chose for a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    backend: Literal["auto", "gpu", "cpu"] = "auto"
    profile: Literal["quick", "nightly"] = "quick"
    arch: str | None = None
    """What the CPU back end emulates, as in "86"."""
    seed: int = 0
    at: Mapping[str, int] | None = None
    """Run exactly these sizes."""
    sweep: bool = True
    """Off, only Hypothesis chooses sizes."""
    guided: bool = True
    """Off, nothing is learnt from the running code. That is for measuring what it is worth."""
    timeout: float = 10.0
    """Seconds for one launch on a GPU."""
    memory: int | None = None
    """Bytes of buffers in one example; by default a share of what is free."""
    time_budget: float | None = None
    """Seconds of search for each test in the nightly profile."""
    nvcc_options: tuple[str, ...] = ()
    """For every case. Paths in them are absolute."""
    sanitize: bool = False
    workers: int = 1
    """Processes that run one test's examples side by side."""
    worker_index: int = 0
    worker_count: int = 1
    """Parallel runs on this host, which spread over the GPUs and share the memory."""
