description: a matrix transpose through 32 x 32 shared tiles
sizes:
  rows: {min: 1, max: 2049}
  cols: {min: 1, max: 2049}
inputs:
  a: float32[rows, cols]
outputs:
  b: float32[cols, rows]
launch:
  kernel: transpose
  block: 32, 8
  grid: cdiv(cols, 32), cdiv(rows, 32)
  args: a, b, rows, cols
expect:
  b: a.T
tolerance: {rtol: 0, atol: 0}
