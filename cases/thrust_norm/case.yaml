description: the length of a vector, by Thrust
sizes:
  n: {min: 1, max: 50_000}
inputs:
  x: float32[n]
outputs:
  norm: float32[1]
call: norm = euclidean_norm(host(x), n)
expect:
  norm: np.linalg.norm(x)
