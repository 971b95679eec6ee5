"""ferrofit.dask on 4 GB of files, with two workers that may hold 1.2 GB together."""

import tempfile
import time
from pathlib import Path

import dask.array as da
import ferrofit.dask
import numpy as np
from dask.delayed import delayed
from distributed import Client, LocalCluster
from sweep import make_data

BLOCKS, ROWS, FEATURES = 100, 100_000, 50


def main() -> None:
    X, y = make_data(BLOCKS * ROWS, FEATURES, 2)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="600MB",
        host="127.0.0.1",
        dashboard_address=None,
    )
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster):

        def on_disk(name: str, array: np.ndarray) -> da.Array:
            blocks = []
            for number, block in enumerate(np.split(array, BLOCKS)):
                np.save(path := Path(folder, f"{name}{number}.npy"), block)
                blocks.append(da.from_delayed(delayed(np.load)(path), block.shape, block.dtype))
            return da.concatenate(blocks)

        stored = on_disk("X", X), on_disk("y", y)
        for make in (ferrofit.GaussianNB, ferrofit.LogisticRegression):
            start = time.perf_counter()
            model = ferrofit.dask.fit(make(), *stored)
            seconds = time.perf_counter() - start
            difference = model.predict_proba(X[:ROWS]) - make().fit(X, y).predict_proba(X[:ROWS])
            print(
                f"{make.__name__}: {X.nbytes / 1e9:.1f} GB in {seconds:.1f} s; "
                f"probabilities within {np.abs(difference).max():.0e} of the fit in memory"
            )


if __name__ == "__main__":
    main()
