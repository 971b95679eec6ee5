"""What `SVCCV`'s default grid misses on real tables, beside a grid that is wider and finer.

python benches/svm_grid.py [TABLE ...]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import workloads
from ferrofit import SVCCV
from scipy import sparse
from sklearn.preprocessing import scale

#: Whether each table's columns need a common scale.
TABLES = {"cancer": True, "banana": True, "letter": True, "genes": True}
TABLES |= dict.fromkeys(["digits", "mnist", "words", "flights"], False)
MOST_ROWS = 1000


def main() -> None:
    warnings.filterwarnings("ignore", "The best point is on the edge")
    print("| table | seconds | C | gamma, of 5 | accuracy | on the wide grid |")
    for name in sys.argv[1:] or TABLES:
        with tempfile.TemporaryDirectory() as scratch:
            X, y, _ = workloads.load(name, Path(scratch))
        rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        X, y, start = scale(X[rows]) if TABLES[name] else X[rows], y[rows], time.perf_counter()
        usual = SVCCV().fit(X, y)
        seconds, gammas = time.perf_counter() - start, usual.gammas_
        wide = SVCCV(
            Cs=np.logspace(-2, 4, 13), gammas=np.geomspace(gammas[0] / 16, gammas[-1] * 4, 8)
        )
        place, best = gammas.tolist().index(usual.gamma_) + 1, wide.fit(X, y).best_score_
        choice = f"{usual.C_:g} | {place} | {usual.best_score_:.3f}"
        print(f"| {name} | {seconds:.2f} | {choice} | {best:.3f} |")


if __name__ == "__main__":
    main()
