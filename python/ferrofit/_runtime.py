"""Introduces the Rust thread pool to threadpoolctl and to `fork`, and reports what is in use."""

import os
import platform
from importlib.metadata import version

import threadpoolctl

from ferrofit import _ferrofit


class _PoolController(threadpoolctl.LibController):
    # Whoever limits scikit-learn's OpenMP estimators means ours too.
    user_api = "openmp"
    internal_api = "ferrofit"
    filename_prefixes = ("_ferrofit",)

    def get_num_threads(self) -> int:
        return _ferrofit.thread_limit()

    def set_num_threads(self, num_threads: int) -> None:
        _ferrofit.set_thread_limit(max(num_threads, 1))

    def get_version(self) -> str:
        return _ferrofit.VERSION


threadpoolctl.register(_PoolController)

if hasattr(os, "register_at_fork"):
    # From Python 3.12, forking warns if any other thread is alive.
    os.register_at_fork(before=_ferrofit.stop_workers)


def environment() -> dict[str, str]:
    return {
        "ferrofit": _ferrofit.VERSION,
        "vector level": _ferrofit.vector_level(),
        "threads": str(_ferrofit.thread_limit()),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }


def show_versions() -> None:
    """Print the versions, the vector instructions and the number of threads in use.

    Examples
    --------
    >>> from ferrofit import show_versions
    >>> show_versions()
        ferrofit: ...
    vector level: ...
         threads: ...
    """
    for name, value in environment().items():
        print(f"{name:>12}: {value}")
