"""Chooses the sizes to run, minimises the failures, and says where they lie. It knows no CUDA."""

from cuda_harness.search.axis import Axis, Sizes
from cuda_harness.search.budget import THOROUGH, WORK_PER_SECOND, Budget
from cuda_harness.search.history import within
from cuda_harness.search.problem import Bug, Conclusion, Origin, Probe, Problem, Result
from cuda_harness.search.space import NothingAdmissible
from cuda_harness.search.stages import follow_up, search, smallest_like

__all__ = [
    "THOROUGH",
    "WORK_PER_SECOND",
    "Axis",
    "Budget",
    "Bug",
    "Conclusion",
    "NothingAdmissible",
    "Origin",
    "Probe",
    "Problem",
    "Result",
    "Sizes",
    "follow_up",
    "search",
    "smallest_like",
    "within",
]
