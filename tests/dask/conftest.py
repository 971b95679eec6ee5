import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(autouse=True)
def _in_this_process():
    """Most tests need no cluster, and are much quicker without one."""
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "disk"}):
        yield


@pytest.fixture(scope="module")
def client():
    """A real cluster of worker processes, for `dask.config.set(scheduler="distributed")`."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        # A cluster gives a worker up for good if it is absent 15 s after a death. Our tests kill
        # workers in a row, so that moment can fall into the restart from a later death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client
