description: sort records by key, in place, with two kernels that take turns
sizes:
  n: {min: 1, max: 2**16 + 1, boundaries: [2 * BLOCK]}
variants:
  BLOCK: [64]
outputs:
  entries: Entry[n] = numbered(rng.normal(0, 10, n).round())  # Rounded, so that keys tie.
launch: bitonic_sort(entries, n, BLOCK)
expect:
  entries: np.sort(entries, order=["key", "id"])
tolerance: {rtol: 0, atol: 0}
