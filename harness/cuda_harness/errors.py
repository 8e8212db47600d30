"""What can go wrong other than the kernel. None of these is ever a verdict."""


class CaseError(Exception):
    """The spec, the source or the reference is at fault. The message is complete: show no traceback."""


class Unavailable(Exception):
    """This machine lacks something that the whole run needs, such as nvcc or the GPU asked for."""


class Unsupported(Exception):
    """A back end cannot run this kernel or launch. The message names the instruction and its line."""


class OverBudget(Exception):
    """The example needs more work than it was allowed, so it counts as not run."""


class WorkerSpent(Exception):
    """A check of ours has cost the worker its GPU context. The example needs a new process."""
