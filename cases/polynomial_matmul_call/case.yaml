description: polynomial_matmul, through the host code that launches it
sizes:
  n: {min: 1, max: 129}
  p: {min: 1, max: 4}
variants:
  REPAIRED: [false, true]
defines:
  REPAIRED: REPAIRED
inputs:
  A: float32[n, n, p]
  B: float32[n, n, p]
outputs:
  C: float32[n, n, p]
call: multiply(*(struct(int32(n * p), int32(n), M) for M in (A, B, C)), p)
expect:
  C: np.stack([sum(A[..., i] @ B[..., k - i] for i in range(k + 1)) for k in range(p)], axis=2)
known_failures:
  - reason: the grid is rounded down, so it is empty below one block
    verdict: invalid-launch
    when: not REPAIRED and n < 16
  - reason: the grid is p times taller than the matrix, and the kernel has no guard
    verdict: out-of-bounds-write
    when: not REPAIRED and n >= 16 and p > 1
  - reason: the grid is rounded down, so the last partial tiles get no block
    verdict: unwritten-output
    when: not REPAIRED and n >= 16 and p == 1 and n % 16 != 0
