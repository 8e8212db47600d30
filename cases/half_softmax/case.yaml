description: the softmax of each row, in float16
sizes:
  rows: {min: 1, max: 257}
  cols: {min: 1, max: 4097}
inputs:
  x: float16[rows, cols]
outputs:
  y: float16[rows, cols]
launch:
  kernel: softmax
  block: 32, 4
  grid: cdiv(rows, 4)
  args: x, y, rows, cols
expect:
  y: softmax(x)
