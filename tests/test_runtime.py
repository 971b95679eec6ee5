"""Threads, vector levels, signals, forks and memory. Most of these need a process of their own."""

import os
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import ferrofit
import numpy as np
import pytest
import threadpoolctl
from ferrofit import _ferrofit
from helpers import ESTIMATORS, answers, blobs, each, suited
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs fork and signals")


@each([*ESTIMATORS, ferrofit.LogisticRegression(l1_ratio=0.5), ferrofit.SVC(cache_size=1)])
@pytest.mark.parametrize(("rows", "features", "classes"), [(30_000, 12, 2), (900, 150, 5)])
def test_the_same_bits_on_any_number_of_threads(model, rows, features, classes):
    X, y = blobs(
        min(rows, 4000) if hasattr(model, "cache_size") else rows, features, classes, spread=0.3
    )
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    X, found = suited(model, X), []
    for threads in (1, 2, 5):
        with threadpoolctl.threadpool_limits({"_ferrofit": threads}):
            found.append(getattr(model.fit(X, y), method)(X))
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_sparse_fits_have_the_same_bits_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    places = (np.arange(20_000).repeat(20), rng.integers(0, 2000, 400_000))
    X, y = sparse.csr_array((rng.random(400_000), places)), rng.integers(0, 2, 20_000)
    for model in (ferrofit.LogisticRegression(), ferrofit.LogisticRegression(l1_ratio=1)):
        with threadpoolctl.threadpool_limits(1):
            alone = clone(model).fit(X, y).coef_
        with threadpoolctl.threadpool_limits({"_ferrofit": 3}):
            assert_array_equal(model.fit(X, y).coef_, alone)


def test_the_baseline_agrees_with_the_wide_path(run_python, tmp_path):
    script = """
        import sys, numpy as np, ferrofit
        from helpers import ESTIMATORS, NAMED, answers, blobs, suited
        ferrofit.show_versions()
        NAMED["SVC"].set_params(tol=1e-10)
        NAMED["CategoricalNB"].set_params(min_categories=8)
        sets = [blobs(*shape) for shape in [(7, 1, 2), (259, 13, 3), (1001, 67, 2)]]
        ask = lambda m, X, y: answers(m.fit(suited(m, X), y), suited(m, 2 * X)).ravel()
        np.save(sys.argv[1], np.concatenate([ask(m, *data) for m in ESTIMATORS for data in sets]))
    """
    level = run_python(script, "narrow", FERROFIT_SIMD="baseline")
    assert "vector level: baseline" in level or "vector level: neon" in level
    run_python(script, "wide", FERROFIT_SIMD="")
    assert_allclose(np.load(tmp_path / "narrow.npy"), np.load(tmp_path / "wide.npy"), atol=1e-7)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="the lock is always on")
def test_a_free_threaded_python_turns_its_lock_on(run_python):
    script = """
        import sys, pytest
        with pytest.warns(RuntimeWarning, match="enabled to load module 'ferrofit._ferrofit'"):
            import ferrofit
        print(sys._is_gil_enabled())
    """
    assert run_python(script, PYTHON_GIL="").strip() == "True"


def test_threadpoolctl_sees_and_limits_the_pool():
    def seen():
        [pool] = threadpoolctl.ThreadpoolController().select(internal_api="ferrofit").info()
        return pool["num_threads"]

    before = seen()
    for limit in ({"limits": 1}, {"limits": 1, "user_api": "openmp"}):
        with threadpoolctl.threadpool_limits(**limit):
            assert seen() == _ferrofit.thread_limit() == 1
    assert seen() == before


@linux_only
@pytest.mark.parametrize("threads", [1, 3])
def test_omp_num_threads_limits_the_workers(run_python, threads):
    script = """
        import glob, ferrofit
        from helpers import blobs
        ferrofit.GaussianNB().fit(*blobs(100_000))
        ferrofit.show_versions()
        print(any("ferrofit-" in open(name).read() for name in glob.glob("/proc/self/task/*/comm")))
    """
    output = run_python(script, OMP_NUM_THREADS=str(threads))
    assert f"threads: {threads}\n" in output
    assert output.endswith(f"{threads > 1}\n")


def test_joblib_workers_obey_their_limit():
    def excess(model, X, y):
        from ferrofit._ferrofit import thread_limit

        return thread_limit() - int(os.environ["OMP_NUM_THREADS"])

    search = GridSearchCV(ferrofit.GaussianNB(), {"min_std": [0]}, scoring=excess, n_jobs=2)
    assert search.fit(*blobs()).best_score_ == 0


@each(ESTIMATORS)
def test_many_threads_predict_on_one_model(model):
    X, y = blobs(400)
    X = suited(model, X)
    queries = np.tile(X, (20, 1))
    expected = answers(model.fit(X, y), queries)
    with ThreadPoolExecutor(8) as pool:
        for answer in pool.map(answers, [model] * 24, [queries] * 24):
            assert_array_equal(answer, expected)


@posix_only
def test_fitting_after_a_fork(run_python):
    script = """
        import os, warnings, ferrofit
        from helpers import blobs
        warnings.simplefilter("error")
        X, y = blobs(100_000)
        fit = lambda: ferrofit.LogisticRegression().fit(X, y).coef_.tobytes()
        expected = fit()
        if os.fork() == 0:
            os._exit(fit() != expected)
        print(os.wait()[1], fit() == expected)
    """
    assert run_python(script, OMP_NUM_THREADS="2") == "0 True\n"


@posix_only
def test_ctrl_c_stops_long_work_and_keeps_the_model(run_python):
    # Each call would take minutes. How soon it stops is measured in benches/interrupts.py.
    script = """
        import os, signal, threading, numpy as np
        from ferrofit import *
        from helpers import blobs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        small, (X, y) = blobs(60, 40, 2), blobs(200_000, 40, 2, spread=0.05)
        exact = KernelNB(rtol=0).fit(X[:50_000], y[:50_000])
        for model, work in [
            (SVC(C=100).fit(*small), lambda model: model.fit(X, y)),
            (SGDLogisticRegression().fit(*small), lambda m: m.set_params(epochs=10**9).fit(*small)),
            (LogisticRegressionCV().fit(*small), lambda m: m.set_params(Cs=9999).fit(X, y)),
            (exact, lambda model: model.predict(X)),
        ]:
            before = model.predict(small[0][:3])
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                work(model)
            except KeyboardInterrupt:
                print(np.array_equal(model.predict(small[0][:3]), before))
    """
    assert run_python(script) == "True\n" * 4


MEMORY = """
    import ctypes, resource, warnings, numpy as np
    from ferrofit import *
    from helpers import ESTIMATORS, answers, blobs, suited
    warnings.simplefilter("ignore")
    def megabytes(field):
        return int(open("/proc/self/status").read().split(field)[1].split()[1]) / 1024
"""


@linux_only
def test_a_loop_of_fits_leaks_nothing(run_python):
    script = """
    X, y = blobs(600, 12)
    def in_use():
        # Each thread's allocator keeps a varying amount of what was freed.
        ctypes.CDLL(None).malloc_trim(0)
        return megabytes("VmRSS")
    for loops in (100, 100):
        before = in_use()
        for model in ESTIMATORS * loops:
            answers(model.fit(cells := suited(model, X), y), cells)
    print(in_use() - before)
    """
    assert float(run_python(MEMORY + script)) < 2


@linux_only
def test_large_input_is_not_copied(run_python):
    script = """
    X, y = blobs(400_000, 50, 2)
    for X in (X, np.asfortranarray(X), X.astype(np.float32)):
        for model in (GaussianNB(), LogisticRegression()):
            open("/proc/self/clear_refs", "w").write("5")
            before = megabytes("VmRSS")
            model.fit(X, y).predict_proba(X)
            print((megabytes("VmHWM") - before) * 2**20 / X.nbytes)
    """
    assert max(map(float, run_python(MEMORY + script).split())) < 0.25


@linux_only
def test_a_hopeless_request_raises_under_a_memory_cap(run_python):
    script = """
    X, y = np.random.default_rng(0).normal(size=(100_000, 4)), np.arange(100_000)
    cap = int(megabytes("VmSize") + 1000) << 20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for model in (GaussianNB(), KernelNB(), MixedNB(), LogisticRegression(), SVC(probability=True)):
        try:
            model.fit(X, y).predict_proba(X)
        except MemoryError:
            print("refused")
    """
    assert run_python(MEMORY + script, OMP_NUM_THREADS="2") == "refused\n" * 5


def test_a_limit_belongs_to_its_thread():
    entered, first_left = threading.Barrier(2), threading.Event()

    def overlap(is_first):
        if not is_first:
            entered.wait()
        with threadpoolctl.threadpool_limits(1, "openmp"):
            inside = _ferrofit.thread_limit()
            if is_first:
                entered.wait()
            entered.wait()
            if not is_first:
                first_left.wait()
        first_left.set()
        return inside, _ferrofit.thread_limit()

    with ThreadPoolExecutor(2) as pool:
        before = pool.submit(_ferrofit.thread_limit).result()
        assert list(pool.map(overlap, [True, False])) == [(1, before)] * 2
    assert _ferrofit.thread_limit() == before
