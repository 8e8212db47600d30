options: [-I, include, -DFROM_OPTIONS=2, --use_fast_math]
sizes:
  m: {min: 2, max: 32}
  k: {min: 1, max: 2**16}
variants:
  SKIP: [0, 1]
defines:
  SKIP_LAST_ROW: SKIP
inputs:
  A: column_major(float32[m, k])
  x: float32[m]
outputs:
  sum: Summary[m]
  halves: float16[m]
  count: int32[1]
symbols:
  weights: [1, 0.5, 0.25]
launch:
  - kernel: rows::sum<double, 32>
    grid: 1
    block: 32
    args: struct(int8(7), A, int32(m), int32(k)), 0.1, sum, None
  - kernel: halve
    grid: 1
    block: 32
    shared: 60_000
    args: x[1:], halves, m - 1, 0.5, count
expect:
  sum["row"]: np.arange(m)
  sum["sum"]: {value: "0.1 * (2 + A @ np.resize([1, 0.5, 0.25], k))", rtol: 1e-5, atol: 1e-4}
  count: m - 1
  halves[:count[0]]: x[1:] / 2
  np.sort(halves[:m - 1]): np.sort(x[1:] / 2)
