"""Ways to cut arrays into Dask blocks."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np


def in_blocks(X, rows, form=np.asarray):
    return da.from_array(X, (rows, -1), name=False).map_blocks(form, meta=form(X[:0]))


def awkward_blocks(X, y, weights=None, form=None):
    """Sorted by class, so that blocks lack classes; with empty blocks; each cut in its own way."""
    order, rows = np.argsort(y), (0, 7, len(y) // 2, 0, len(y) - len(y) // 2 - 7)
    columns = (X.shape[1] + 1) // 2
    return (
        in_blocks(X[order], rows, form) if form else da.from_array(X[order], (rows, columns)),
        da.from_array(y[order], len(y) // 3),
        None if weights is None else da.from_array(weights[order], len(y) // 2),
    )


def counting_reads(array, blocks):
    """The array in blocks, and a function that tells how often the most read one was read."""
    counts = [0] * blocks

    def read(block, block_id):
        counts[block_id[0]] += 1
        return block

    lazy = da.from_array(array, (len(array) // blocks, *array.shape[1:]), name=False)
    return lazy.map_blocks(read, meta=array[:0]), lambda: max(counts)


def as_they_are(*frames):
    """One frame of these blocks, each with its own types, and a function that counts its reads."""
    counts = [0] * len(frames)

    def read(number):
        counts[number] += 1
        return frames[number]

    blocks = [dask.delayed(read)(number) for number in range(len(frames))]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(blocks, meta=frames[0][:0], verify_meta=False), lambda: max(counts)
