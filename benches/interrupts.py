"""How soon Ctrl-C stops long work."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import ferrofit
from workloads import generated


def delay(work: Callable[[], Any], after: float) -> float:
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    start = time.perf_counter()
    timer.start()
    try:
        while True:
            work()
    except KeyboardInterrupt:
        return time.perf_counter() - start - after


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tall, wide = generated("2,000,000 × 20 in 2")[:2], generated("6,000 × 2,000 in 10")
    machine = ferrofit.SVC().fit(tall[0][:10_000], tall[1][:10_000])
    exact = ferrofit.KernelNB(rtol=0).fit(*tall)
    cases = {
        "SVC fit, tall": lambda: ferrofit.SVC().fit(*tall),
        "SVC fit, wide": lambda: ferrofit.SVC(probability=True).fit(*wide),
        "SVC predict": lambda: machine.predict(tall[0]),
        "KernelNB fit": lambda: ferrofit.KernelNB(bandwidth="sj").fit(*tall),
        "KernelNB predict, rtol=0": lambda: exact.predict(tall[0]),
        "LogisticRegression L1": lambda: ferrofit.LogisticRegression(l1_ratio=1).fit(*wide),
        "LogisticRegressionCV": lambda: ferrofit.LogisticRegressionCV().fit(*wide),
        "SGDLogisticRegression": lambda: ferrofit.SGDLogisticRegression().fit(*tall),
    }
    for name, work in cases.items():
        print(f"{name:26} at most {max(delay(work, after) for after in (0.1, 0.4, 1.5)):.2f} s")


if __name__ == "__main__":
    main()
