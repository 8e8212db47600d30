import numpy as np

Entry = np.dtype([("key", np.float32), ("id", np.int32)], align=True)


def numbered(keys):
    return np.rec.fromarrays([keys, np.arange(len(keys))], dtype=Entry)


def bitonic_sort(entries, n, block):
    tile = 2 * block

    def launch(kernel, length, *args):
        return {"kernel": kernel, "grid": -(-length // tile), "block": block, "args": (entries, n, *args)}

    yield launch(f"steps_within_tiles<{block}>", n, 2, tile)
    run = 2 * tile
    while run < 2 * n:
        distance = run // 2
        while distance >= tile:
            yield launch("step_across_tiles", n + -n % run, run, distance)
            distance //= 2
        yield launch(f"steps_within_tiles<{block}>", n, run, run)
        run *= 2
