# Reported as garbage from the loop, from 1024 elements on.
description: add one to an array, in place
sizes:
  n: {min: 1, max: 4097}
variants:
  KERNEL: [one_thread_loop, guarded]
outputs:
  values: float32[n] = ...
launch:
  kernel: $KERNEL
  block: 4 if KERNEL == "guarded" else 1
  grid: cdiv(n, 4) if KERNEL == "guarded" else 1
  args: values, n
expect:
  values: values + 1
known_failures:
  - reason: the loop counts bytes, not elements
    verdict: out-of-bounds-write
    when: KERNEL == "one_thread_loop"
    at: i < sizeof(float) * n
