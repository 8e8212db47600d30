description: RMS normalisation of a strided view, by a PyTorch extension
sizes:
  rows: {min: 0, max: 64}
  cols: {min: 1, max: 1025}
variants:
  DTYPE: [float16, bfloat16]
inputs:
  x: $DTYPE[rows, cols + 3]
  weight: $DTYPE[cols]
outputs:
  y: $DTYPE[rows, cols]
call: y = rms_norm(x[:, :cols], weight)
expect:
  y: rms_norm(tensor(x[:, :cols]), tensor(weight))
