description: running totals, by CUB's device-wide scan
sizes:
  n: {min: 1, max: 50_000}
inputs:
  x: int32[n]
outputs:
  total: int32[n]
call: running_total(x, total, n, stream)
expect:
  total: np.cumsum(x)
