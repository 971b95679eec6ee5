"""Under a limit on its address space, work succeeds or raises `MemoryError`, and never aborts."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

SQUEEZE = """
    import pickle, resource, warnings, numpy as np
    from ferrofit import *
    from scipy import sparse
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    _, hard = resource.getrlimit(resource.RLIMIT_AS)

    def squeeze(work, on_refusal=lambda message: None):
        '''Allow more and more memory until `work` succeeds, and count its refusals.'''
        for refusals, room in enumerate(np.geomspace(2e6, 2e9, 40)):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + int(room), hard))
            try:
                work()
                return refusals
            except MemoryError as error:
                message = str(error)
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
            on_refusal(message)
        raise AssertionError("it never had enough")

    def unsorted(rows, columns, length):
        places = rng.integers(0, columns, rows * length)
        parts = (np.ones(rows * length), places, length * np.arange(rows + 1))
        return sparse.csr_array(parts, shape=(rows, columns))
"""
# Freed memory then goes back to the system, so that earlier work leaves no room to spare.
FRUGAL = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536", "OMP_NUM_THREADS": "2"}


def test_fits_and_predictions_refuse_until_they_have_enough(run_python):
    script = """
    tall, wide = rng.integers(0, 3, (100_000, 5)) * 1.0, rng.integers(0, 3, (9, 200_000)) * 1.0
    for model, X in [
        (SVC(max_iter=5), tall),
        (SVC(kernel="linear", max_iter=5, probability=True), tall[:50_000]),
        (SVC(kernel="poly", max_iter=5), unsorted(50_000, 500, 10)),
        (SVC(), np.asfortranarray(wide)),
        (GaussianNB(), wide),
        (MultinomialNB(), unsorted(500_000, 100, 3).tocsc()),
        (ComplementNB(), unsorted(3000, 1_000_000, 100)),
        (BernoulliNB(), wide),
        (CategoricalNB(), unsorted(500_000, 100, 3)),
        (CategoricalNB(), tall[:9, :1] * 300_000),
    ]:
        y = np.arange(X.shape[0]) % 3
        before = pickle.dumps(model.fit(tall[:9], y[:9]))
        def check(message):
            # Python gives no size when it cannot make a list of its own.
            assert not message or " of memory" in message or "Unable to allocate" in message
            assert pickle.dumps(model) == before
        print(squeeze(lambda: model.fit(X, y), check) > 0)
        squeeze(lambda: model.predict(X))
    """
    assert run_python(SQUEEZE + script, **FRUGAL) == "True\n" * 10


def test_the_pool_leaves_the_memory_to_the_work(run_python):
    script = """
    X, y = rng.normal(size=(50_000, 20)), np.arange(50_000) % 2
    fit = lambda: SVC(max_iter=50).fit(X, y)
    # The fit needs about 50 MB, which is the 19th allowance. 64 workers would take 4 GB.
    print(squeeze(fit) <= 22)
    """
    assert run_python(SQUEEZE + script, OMP_NUM_THREADS="64", OPENBLAS_NUM_THREADS="1") == "True\n"
