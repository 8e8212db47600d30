description: a PyCUDA script as it is, with a SourceModule, GPUArrays and an ElementwiseKernel
source: normalize.py
sizes:
  rows: {min: 1, max: 100}
  cols: {min: 1, max: 1000}
inputs:
  x: float32[rows, cols]
outputs:
  y: float32[rows, cols]
  lengths: float32[rows]
call: y, lengths = normalize(x)
expect:
  y: x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-6)
  lengths: np.linalg.norm(x, axis=1)
