description: a sparse matrix times a vector, from a string in a PyCUDA module
source: spmv.py:KERNEL
sizes:
  rows: {min: 1, max: 4097}
  cols: {min: 1, max: 4097}
let:
  lengths: row_lengths(rng, rows, cols)
  nonzeros: int(lengths.sum())
inputs:
  starts: int32[rows + 1] = np.concatenate([[0], np.cumsum(lengths)])
  columns: int32[nonzeros] = rng.integers(0, cols, nonzeros)
  values: float32[nonzeros]
  x: float32[cols]
outputs:
  y: float32[rows]
launch:
  kernel: csr_product
  block: 128
  grid: cdiv(rows, 4)
  args: rows, starts, columns, values, x, y
expect:
  y: np.bincount(np.repeat(np.arange(rows), lengths), values * x[columns], minlength=rows)
