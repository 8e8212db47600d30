sizes:
  n: {min: 1, max: 8}
variants:
  STATE: [right, broken, known, wrong]
let:
  kernel: "'unguarded_ramp' if STATE in ('broken', 'known') else 'ramp'"
outputs:
  z: float32[n]
launch: {kernel: $kernel, block: 4, grid: "cdiv(n, 4)", args: "n, z"}
expect:
  z: np.arange(n) + (STATE == "wrong" and n > 2)
known_failures:
  - reason: the guard is on the thread's index
    verdict: out-of-bounds-write
    when: STATE == "known"
