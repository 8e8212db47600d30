"""A first spec for a kernel or its launcher, from its signature and some guesses."""

from cuda_harness.draft.choice import Choice, choose_function
from cuda_harness.draft.spec import draft_spec

__all__ = ["Choice", "choose_function", "draft_spec"]
