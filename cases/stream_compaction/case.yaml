description: keep the positive elements, in order, with three launches
sizes:
  n: {min: 0, max: 2**20 + 1, boundaries: [32 * BLOCK]}
variants:
  BLOCK: [256]
let:
  blocks: cdiv(n, BLOCK)
inputs:
  x: float32[n]
outputs:
  kept: float32[n]
  total: int32[1]
scratch:
  offsets: int32[blocks]
launch:
  - kernel: count_blocks
    when: n > 0
    grid: blocks
    block: BLOCK
    args: x, n, offsets
  - kernel: scan_counts
    grid: 1
    block: 32
    args: offsets, blocks, total
  - kernel: scatter
    when: n > 0
    grid: blocks
    block: BLOCK
    shared: 4 * BLOCK // 32
    args: x, n, offsets, kept
expect:
  total: np.count_nonzero(x > 0)
  kept[:total[0]]: x[x > 0]  # The rest of `kept` may stay unwritten.
tolerance: {rtol: 0, atol: 0}
