import numpy as np

Entry = np.dtype([("key", np.float32), ("id", np.int32)], align=True)


def numbered(keys):
    return np.rec.fromarrays([keys, np.arange(len(keys))], dtype=Entry)


def bitonic_sort(entries, n, block):
    tile = 2 * block
    within = dict(kernel=f"steps_within_tiles<{block}>", grid=(n + tile - 1) // tile, block=block)
    yield dict(within, args=(entries, n, 2, tile))
    run = 2 * tile
    while run < 2 * n:
        across = dict(kernel="step_across_tiles", grid=(n + run - 1) // run * run // tile, block=block)
        distance = run // 2
        while distance >= tile:
            yield dict(across, args=(entries, n, run, distance))
            distance //= 2
        yield dict(within, args=(entries, n, run, run))
        run *= 2
