"""A sound case for the tests to spoil."""

from pathlib import Path

SOURCE = Path(__file__).parents[2] / "cases/saxpy/saxpy.cu"
SPEC = """\
description: z = a * x + y
sizes:
  n: {min: 1, max: 1000000}
variants:
  BLOCK: [32, 256]
inputs:
  x: float32[n]
  y: float32[n]
outputs:
  z: float32[n]
launch:
  kernel: saxpy
  block: BLOCK
  grid: cdiv(n, BLOCK)
  args: n, 2.5, x, y, z
expect:
  z: 2.5 * x + y
"""


def write_case(folder, spec=SPEC, name="case.yaml"):
    """`spec` is text or bytes. The source is named last, so that all these cases share one compile."""
    path = folder / name
    folder.mkdir(exist_ok=True)
    path.write_bytes(spec if isinstance(spec, bytes) else f"{spec}source: {SOURCE}\n".encode())
    return path


def edited(old, new, spec=SPEC):
    assert old in spec
    return spec.replace(old, new, 1)
