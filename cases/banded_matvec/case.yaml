# Reported as NaNs only above n = 1024 * 1024, and only after other allocations.
description: a nine-band matrix times a vector
sizes:
  m: {min: 1, max: 1025}
variants:
  FAULT: [no_guard, stray_reads, none]
let:
  n: m * m
defines:
  NO_GUARD: FAULT == "no_guard"
  STRAY_READS: FAULT == "stray_reads"
inputs:
  sw: float32[n] = band(rng, n, -m - 1)
  s: float32[n] = band(rng, n, -m)
  se: float32[n] = band(rng, n, -m + 1)
  w: float32[n] = band(rng, n, -1)
  c: float32[n]
  e: float32[n] = band(rng, n, 1)
  nw: float32[n] = band(rng, n, m - 1)
  no: float32[n] = band(rng, n, m)
  ne: float32[n] = band(rng, n, m + 1)
  x: float32[n]
outputs:
  y: float32[n]
launch:
  kernel: banded_matvec
  block: 128
  grid: cdiv(n, 128)
  args: sw, s, se, w, c, e, nw, no, ne, x, y, m
expect:
  y: banded_product([sw, s, se, w, c, e, nw, no, ne], x, m)
known_failures:
  - reason: the threads past the last row have no guard
    verdict: out-of-bounds-write
    when: FAULT == "no_guard" and n % 128 != 0
  - reason: x is read past both ends, trusting the zeros in the bands to cancel whatever lies there
    verdict: out-of-bounds-read
    when: FAULT == "stray_reads"
    at: return x[at]
