sizes:
  n: {min: 1, max: 8192}
inputs:
  a: float32[n, n]
outputs:
  b: float32[n, n]
launch:
  kernel: stencil
  block: 32, 8
  grid: cdiv(n, 32), cdiv(n, 8)
  args: a, b, n
expect:
  b: smooth(a)
