// One level of a breadth-first search over a graph in compressed sparse rows.
// A thread takes one vertex of the frontier, and claims its unvisited neighbours for the next.
constexpr int UNVISITED = -1;

__global__ void expand(const int* starts, const int* neighbours, int* depth, int level,
                       const int* frontier, int frontier_size, int* next, int* next_size) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= frontier_size) return;
    const int vertex = frontier[i];
    for (int edge = starts[vertex]; edge < starts[vertex + 1]; ++edge) {
        const int neighbour = neighbours[edge];
        // Several threads may reach one neighbour. The atomic lets exactly one of them queue it.
        if (atomicCAS(&depth[neighbour], UNVISITED, level) == UNVISITED) next[atomicAdd(next_size, 1)] = neighbour;
    }
}
