sizes:
  n: {min: 1, max: 2048}
inputs:
  a: float32[n, n]
  b: float32[n, n]
outputs:
  c: float32[n, n]
launch:
  kernel: matmul
  block: 16, 16
  grid: cdiv(n, 16), cdiv(n, 16)
  args: a, b, c, n
expect:
  c: a @ b
