"""The drawings behind `ferrofit.plot`."""
