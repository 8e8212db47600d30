"""Cases for the kernel in faults.cu."""

from pathlib import Path
from textwrap import dedent

from cuda_harness.spec import load_case

SOURCE = Path(__file__).with_name("faults.cu")
NONE, NO_GUARD, NO_GUARD_AND_WRONG_PAST_40, SHORT_TILE, RACE_BETWEEN_BLOCKS, RARE, ENDLESS, STOPS_AT_40 = (
    range(8)
)
FLOOR_OF_ZERO = 8

SPEC = """
source: {source}
sizes:
  n: {{min: {low}, max: {high}}}
inputs:
  x: int32[n]
outputs:
  y: int32[n]
launch:
  kernel: increment
  block: {block}
  grid: {grid}
  args: x, y, n, {fault}
expect:
  y: x + 1
"""


def write_case(folder, fault=NONE, more="", low=1, high=70, block=16, grid="cdiv(n, 16)"):
    folder.mkdir(exist_ok=True)
    spec = SPEC.format(source=SOURCE, low=low, high=high, block=block, grid=grid, fault=fault)
    (folder / "case.yaml").write_text(spec + dedent(more))
    return load_case(folder / "case.yaml")


def known(*entries):
    """Each is a verdict, or a verdict and a condition."""
    pairs = ((entry, "True") if isinstance(entry, str) else entry for entry in entries)
    lines = (f"  - reason: on record\n    verdict: {verdict}\n    when: {when}\n" for verdict, when in pairs)
    return "known_failures:\n" + "".join(lines)
