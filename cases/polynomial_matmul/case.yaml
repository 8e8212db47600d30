# Reported as right at 32 and wrong at 64 and 128, after which every other kernel failed too.
# The report gave the grid but not the kernel, so this fault is a guess, and does not explain the pass at 32.
description: a product of matrices of polynomials, passed as structs
sizes:
  n: {min: 1, max: 129}
  p: {min: 1, max: 4}
variants:
  REPAIRED: [false, true]
let:
  BLOCK: 16
  width: n * p
  height: n
defines:
  REPAIRED: REPAIRED
inputs:
  A: float32[n, n, p]
  B: float32[n, n, p]
outputs:
  C: float32[n, n, p]
launch:
  kernel: polynomial_matmul
  block: BLOCK, BLOCK
  grid: (cdiv(n, BLOCK), cdiv(n, BLOCK)) if REPAIRED else (width // BLOCK // p, height // BLOCK * p)
  args: "*(struct(int32(width), int32(height), M) for M in (A, B, C)), p"
expect:
  C: polynomial_product(A, B)
known_failures:
  - reason: the grid is rounded down, so it is empty below one block
    verdict: invalid-launch
    when: not REPAIRED and n < BLOCK
  - reason: the grid is p times taller than the matrix, and the kernel has no guard
    verdict: out-of-bounds-write
    when: not REPAIRED and n >= BLOCK and p > 1
  - reason: the grid is rounded down, so the last partial tiles get no block
    verdict: unwritten-output
    when: not REPAIRED and n >= BLOCK and p == 1 and n % BLOCK != 0
