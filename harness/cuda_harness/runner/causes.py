"""One line of likely cause, where the pattern and the launch together leave little doubt."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isqrt, prod

from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.findings import Finding, Verdict
from cuda_harness.runner.case_sizes import CaseSizes
from cuda_harness.search.formula import BlockCounts, Formula, PowerOfTwo, Remainder, Threshold

_OUT_OF_BOUNDS = (Verdict.OUT_OF_BOUNDS_WRITE, Verdict.OUT_OF_BOUNDS_READ)
_WARP = 32
_WIDEST_VECTOR = 16
_MOST_ELEMENTS_A_THREAD = 32


def likely_cause(finding: Finding, data: Data, pattern: Formula | None, case_sizes: CaseSizes) -> str | None:
    if finding.verdict is Verdict.INDEX_OVERFLOW:
        return "the arithmetic has 32 bits: widen an operand first, or mask the result if the wrap is meant"
    if data.is_special or (finding.verdict is Verdict.WRONG_VALUE and pattern and data.has_ties()):
        return None  # Whether a tie or a zero does harm turns on the sizes too, and looks like any of these.
    failure = _Failure(finding.verdict, finding.buffer, dict(data.scope.sizes), case_sizes)
    try:
        alternatives = pattern.alternatives if pattern else []
        causes = (cause for alternative in alternatives for cause in _causes(failure, alternative))
        return next(causes, None) or _empty_input(failure)
    except CaseError:
        return None  # The sizes beside a failure need not make sense to the case.


@dataclass(frozen=True)
class _Failure:
    verdict: Verdict
    buffer: str | None
    sizes: dict[str, int]
    case_sizes: CaseSizes

    def blocks(self, **changed: int) -> int:
        """In all launches, with other sizes large enough not to leave a grid empty."""
        sizes = tuple((self.sizes | changed).values())
        return sum(prod(max(1, extent) for extent in each.grid) for each in self.case_sizes.launches(sizes))

    def grid_grows(self, size: str, past: int) -> bool:
        return self.blocks(**{size: past + 1}) > self.blocks(**{size: past})

    def launch_ends_at(self, size: str, limit: int) -> bool:
        """It stays the same well past `limit`, and its threads along one axis account for that number."""
        far = 2 * limit + _MOST_ELEMENTS_A_THREAD * max(self.block_threads(), default=1)
        spans = self._spans(**{size: limit + 1})
        fits = limit > 0 and any(limit % span == 0 or span % limit == 0 for span in spans if span > 1)
        return fits and spans == self._spans(**{size: far})

    def _spans(self, **changed: int) -> list[int]:
        """The threads along each axis of each launch."""
        launches = self.case_sizes.launches(tuple((self.sizes | changed).values()))
        return [a * b for each in launches for a, b in zip(each.grid, each.block, strict=True)]

    def block_threads(self, **changed: int) -> set[int]:
        return {prod(each.block) for each in self.case_sizes.launches(tuple((self.sizes | changed).values()))}

    def warps_are_whole_only_at(self, size: str, stride: int) -> bool:
        here, at_a_multiple = self.block_threads(), self.block_threads(**{size: stride})
        return any(n % _WARP for n in here) and not any(n % _WARP for n in at_a_multiple)


def _causes(failure: _Failure, condition: Formula) -> Iterator[str]:
    """Only a condition that is enough by itself can be the cause."""
    if not condition.holds(tuple(failure.sizes.values())):
        return
    parts = [(comparison.subject, comparison.operator) for comparison in condition.comparisons]
    match parts:
        case [(Threshold(_, bound), ">" | ">=")] if bound in (2**31, 2**32):
            if failure.verdict is not Verdict.INVALID_LAUNCH:
                yield "an index overflows 32 bits"
        case [(Threshold(size, bound), ">" | ">=" as operator)] if size in failure.sizes:
            yield from _beyond(failure, size, bound - (operator == ">="))
        case [(PowerOfTwo(size), "!=")]:
            yield f"the kernel assumes that {size} is a power of two"
        case [(BlockCounts(first, second), "!=")]:
            yield f"the grid has {first} and {second} the wrong way round"
    match [part for part in parts if not (isinstance(part[0], Threshold) and part[1] == ">")]:
        case [(Remainder(size, stride), "!=")]:
            yield from _ragged(failure, size, stride)
        case [(Remainder(size, stride), "==")] if failure.verdict is Verdict.UNWRITTEN_OUTPUT:
            yield f"the last {stride} along {size} are taken for a remainder, which is 0 where they are whole"


def _ragged(failure: _Failure, size: str, stride: int) -> Iterator[str]:
    """It fails wherever `size` is no multiple of `stride`."""
    verdict = failure.verdict
    rounded_up = failure.grid_grows(size, past=2 * stride)
    rounded_down = failure.grid_grows(size, past=2 * stride - 1)
    if verdict is Verdict.MISALIGNED_ACCESS:
        yield f"a wide access is aligned only where {size} is a multiple of {stride}"
    elif rounded_down and not rounded_up and verdict in (Verdict.UNWRITTEN_OUTPUT, Verdict.INVALID_LAUNCH):
        yield "the grid is rounded down"
    elif verdict in _OUT_OF_BOUNDS and rounded_up and not rounded_down:
        yield "the last partial block has no guard"
    elif verdict in _OUT_OF_BOUNDS:
        part = "tile" if stride > _WIDEST_VECTOR or stride in failure.case_sizes.block_extents else "group"
        yield f"the last partial {part} of {stride} along {size} is accessed as if it were whole"
    elif verdict is Verdict.UNWRITTEN_OUTPUT:
        yield f"nothing handles the last {size} % {stride} elements"
    elif verdict is Verdict.UNINITIALIZED_READ and not rounded_down:
        yield f"the unwritten rest of the last tile of {stride} along {size} reaches the result"
    elif verdict is Verdict.WRONG_VALUE and failure.warps_are_whole_only_at(size, stride):
        yield "the kernel assumes that the block is made of whole warps"


def _beyond(failure: _Failure, size: str, limit: int) -> Iterator[str]:
    """It fails wherever `size` is over `limit`."""
    verdict, threads = failure.verdict, failure.block_threads()
    if verdict is Verdict.INVALID_LAUNCH:
        return
    if abs(limit - isqrt(2**31)) <= 1:
        yield f"{size} * {size} overflows an int"
    elif failure.grid_grows(size, past=limit):
        if verdict is Verdict.RACE and failure.blocks(**{size: limit}) == failure.blocks(**{size: 1}):
            yield f"it begins with the second block along {size}, and nothing orders one block after another"
    elif verdict is Verdict.UNWRITTEN_OUTPUT and failure.launch_ends_at(size, limit):
        yield f"the launch covers {size} only up to {limit}, and does not grow there"
    elif verdict in _OUT_OF_BOUNDS and failure.buffer not in (None, *failure.case_sizes.buffer_names):
        yield f"{failure.buffer} has room for {size} only up to {limit}"
    elif limit == _WARP and min(threads, default=0) > _WARP and verdict is Verdict.WRONG_VALUE:
        yield f"the result is right only while one warp covers {size}"
    elif limit in threads and verdict is Verdict.WRONG_VALUE:
        yield f"the result is right only while the block has as many threads as {size}"
    elif limit in threads and verdict is Verdict.RACE:
        yield f"it begins with the block's second turn along {size}: a barrier between turns may be missing"


def _empty_input(failure: _Failure) -> str | None:
    empty = [name for name, value in failure.sizes.items() if value == 0]
    if failure.verdict is Verdict.INVALID_LAUNCH and empty:
        launches = failure.case_sizes.launches(tuple(failure.sizes.values()))
        if any(0 in each.grid for each in launches):
            return f"the launch is not skipped when {empty[0]} is 0"
    return None
