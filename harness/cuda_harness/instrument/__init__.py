"""The bounds-checked GPU build: PTX rewritten so that every pointer says which array it came from."""

from cuda_harness.instrument.build import CheckedBuild, checked_build

__all__ = ["CheckedBuild", "checked_build"]
