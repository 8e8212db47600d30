# Reported as zeros in the result at sizes with no visible pattern, and a flickering screen.
description: a column-major matrix product, passed as structs
sizes:
  m: {min: 1, max: 257}
  k: {min: 1, max: 257}
  n: {min: 1, max: 257}
variants:
  REPAIRED: [false, true]
defines:
  REPAIRED: REPAIRED
inputs:
  A: column_major(float32[m, k])
  B: column_major(float32[k, n])
outputs:
  C: column_major(float32[m, n])
launch:
  kernel: matmul
  block: 16, 16
  grid: cdiv(n, 16), cdiv(m, 16)
  args: struct(int32(k), int32(m), A), struct(int32(n), int32(k), B), struct(int32(n), int32(m), C)
expect:
  C: A @ B
known_failures:
  - reason: the loads are guarded, but the final store is not
    verdict: out-of-bounds-write
    when: not REPAIRED and (m % 16 != 0 or n % 16 != 0)
