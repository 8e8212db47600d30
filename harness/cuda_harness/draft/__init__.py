"""A first spec for a kernel, from its signature and some guesses."""

from cuda_harness.draft.choice import Choice, choose_kernel
from cuda_harness.draft.spec import draft_spec

__all__ = ["Choice", "choose_kernel", "draft_spec"]
