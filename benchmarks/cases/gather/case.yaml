sizes:
  n: {min: 1, max: 2**24}
inputs:
  table: float32[n]
  ids: int32[n] = rng.integers(0, n, n)
outputs:
  out: float32[n]
launch:
  kernel: gather
  block: 256
  grid: cdiv(n, 256)
  args: table, ids, out, n
expect:
  out: table[ids]
