description: 39 GB of buffers at the top of its ranges
sizes:
  rows: {min: 1, max: 70001}
  cols: {min: 1, max: 70001}
inputs:
  x: float32[rows, cols]
  order: int32[rows] = rng.permutation(rows)
outputs:
  y: float32[rows, cols]
launch: {kernel: transpose_rows, grid: rows, block: 256, args: "x, order, y, rows, cols"}
expect:
  y: x[order].T.reshape(rows, cols)
