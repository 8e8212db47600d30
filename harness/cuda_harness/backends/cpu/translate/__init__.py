"""From PTX to C that runs one thread and leaves the rest to the runtime."""

from cuda_harness.backends.cpu.translate.module import Translation, translate

__all__ = ["Translation", "translate"]
