sizes:
  n: {min: 1, max: 200}
variants:
  FAULT: [none, starts_at_zero, reads_past_the_end, race, huge_block]
require: n != 13
inputs:
  x: float32[n]
outputs:
  result: float32[1]
launch:
  kernel: largest
  grid: 1
  block: 2048 if FAULT == "huge_block" else 64
  args: x, n, ["none", "starts_at_zero", "reads_past_the_end", "race", "huge_block"].index(FAULT), result
expect:
  result[0]: x.max()
