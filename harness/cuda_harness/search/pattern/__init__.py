"""Says where a test fails, as a short condition over its sizes."""

from cuda_harness.search.pattern.refute import find_pattern

__all__ = ["find_pattern"]
