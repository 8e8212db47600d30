description: the prefix sums of each row, with cub::BlockScan
sizes:
  rows: {min: 1, max: 64}
  cols: {min: 1, max: 65537, boundaries: [BLOCK * ITEMS]}
variants:
  BLOCK: [128]
  ITEMS: [4]
inputs:
  x: int32[rows, cols]
outputs:
  sums: int32[rows, cols]
launch:
  kernel: scan_rows<$BLOCK, $ITEMS>
  block: BLOCK
  grid: rows
  args: x, sums, cols
expect:
  sums: np.cumsum(x, axis=1)
