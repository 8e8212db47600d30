description: square_matmul, through the host code that launches it
sizes:
  width: {min: 1, max: 129}
variants:
  REPAIRED: [false, true]
defines:
  REPAIRED: REPAIRED
inputs:
  A: int32[width, width]
  B: int32[width, width]
outputs:
  C: int32[width, width]
call: multiply(host(A), host(B), host(C), width)
expect:
  C: A @ B
known_failures:
  - reason: one flat block of 4 threads is too wide for a smaller matrix, and the kernel has no guard
    verdict: [out-of-bounds-write, out-of-bounds-read]
    when: not REPAIRED and width < 4
  - reason: in one flat block threadIdx.y is always 0, so only the first row is computed
    verdict: unwritten-output
    when: not REPAIRED and width >= 4
