description: each vertex's distance from vertex 0, with one launch for each level
sizes:
  n: {min: 1, max: 2**16 + 1}
variants:
  GRAPH: [sparse, star]
  BLOCK: [128]
let:
  graph: sparse_graph(rng, n) if GRAPH == "sparse" else star_graph(n)
inputs:
  starts: int32[n + 1] = graph.starts
  neighbours: int32[len(graph.neighbours)] = graph.neighbours
outputs:
  depth: int32[n] = -1
scratch:
  queues: int32[2, n]
  next_size: int32[1]
launch: search(buffers, BLOCK)
expect:
  depth: distances(starts, neighbours)
