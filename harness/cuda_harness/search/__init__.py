"""Chooses the sizes to run, minimises the failures, and says where they lie. It knows no CUDA."""

from cuda_harness.search.budget import STEPS_PER_SECOND, THOROUGH, Budget
from cuda_harness.search.costs import within
from cuda_harness.search.problem import Bug, Conclusion, Dimension, Origin, Probe, Problem, Result, Sizes
from cuda_harness.search.space import NothingAdmissible
from cuda_harness.search.stages import search

__all__ = [
    "STEPS_PER_SECOND",
    "THOROUGH",
    "Budget",
    "Bug",
    "Conclusion",
    "Dimension",
    "NothingAdmissible",
    "Origin",
    "Probe",
    "Problem",
    "Result",
    "Sizes",
    "search",
    "within",
]
