description: the sum of an array, by a template in a namespace
sizes:
  n: {min: 0, max: 2**22 + 1}
variants:
  T: [float32, int32]
  BLOCK: [256]
let:
  scalar: "{'float32': 'float', 'int32': 'int'}[T]"
inputs:
  x: $T[n]
outputs:
  total: $T[1] = 0
launch:
  kernel: reduce::sum<$scalar, $BLOCK>
  block: BLOCK
  grid: min(max(1, cdiv(n, BLOCK)), 128)
  args: x, total, n
expect:
  total: x.sum()
