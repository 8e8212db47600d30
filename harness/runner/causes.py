"""One line of likely cause, where the evidence is plain."""

from harness.findings import Finding, Verdict
from harness.runner.boundaries import Terrain
from harness.search import Sizes


def likely_cause(finding: Finding, sizes: Sizes, pattern: str | None, terrain: Terrain) -> str | None:
    off_a_block = any((pattern or "").endswith(f"% {extent} != 0") for extent in terrain.block_extents)
    if off_a_block and finding.verdict in (Verdict.OUT_OF_BOUNDS_WRITE, Verdict.OUT_OF_BOUNDS_READ):
        return "the last partial block has no guard"
    return None
