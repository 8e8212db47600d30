from typing import NamedTuple

import numpy as np


class Graph(NamedTuple):
    starts: np.ndarray
    neighbours: np.ndarray


def with_degrees(degrees, neighbours):
    return Graph(np.concatenate([[0], np.cumsum(degrees)]), neighbours)


def sparse_graph(rng, n):
    """Directed, with loops, repeated edges and vertices that nothing reaches."""
    degrees = rng.integers(0, 7, n)
    degrees[0] = 3
    return with_degrees(degrees, rng.integers(0, n, degrees.sum()))


def star_graph(n):
    """Spokes two edges long. Each thread of the wide frontier has a vertex that it alone reaches."""
    spokes = n // 2
    degrees = np.zeros(n, int)
    degrees[0] = spokes
    degrees[1 : n - spokes] = 1
    return with_degrees(degrees, np.arange(1, n))


def search(b, block):
    """The host's side of the search. It reads and writes the buffers between launches."""
    frontier, following = b.queues
    frontier[0] = b.depth[0] = 0
    size, level = 1, 1
    while size:
        b.next_size[0] = 0
        args = (b.starts, b.neighbours, b.depth, level, frontier, size, following, b.next_size)
        yield {"kernel": "expand", "grid": (size + block - 1) // block, "block": block, "args": args}
        size, level = int(b.next_size[0]), level + 1
        frontier, following = following, frontier


def distances(starts, neighbours):
    sources = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    depth = np.full(len(starts) - 1, -1)
    reached, level = [0], 0
    while len(reached):
        depth[reached] = level
        reached = neighbours[(depth[sources] == level) & (depth[neighbours] < 0)]
        level += 1
    return depth
