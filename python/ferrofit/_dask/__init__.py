"""The work behind `ferrofit.dask`."""
