description: z = a * x + y
sizes:
  n: {min: 1, max: 2**20 + 1}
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
