description: cases/saxpy, through host code
sizes:
  n: {min: 1, max: 2**20 + 1}
inputs:
  x: float32[n]
  y: float32[n]
outputs:
  z: float32[n]
call: launch_saxpy(n, 2.5, x, y, z)
expect:
  z: 2.5 * x + y
