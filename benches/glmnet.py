"""R's glmnet as a peer for two classes and L1. The data goes to R once, in the untimed warm-up."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.model_selection import StratifiedKFold


class Session:
    def __init__(self, X: Any, y: Any) -> None:
        self.X, self._folder = X, tempfile.TemporaryDirectory()
        if sparse.issparse(X):
            cells = X.tocoo()
            self._write(x=cells.data, rows=cells.row + 1, columns=cells.col + 1, shape=X.shape, y=y)
        else:
            self._write(x=X.T, y=y)
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), self._folder.name]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def _write(self, **arrays: Any) -> None:
        for name, values in arrays.items():
            np.asarray(values, dtype=float).tofile(Path(self._folder.name, name))

    def fit(self, **arrays: Any) -> Any:
        self._write(**arrays)
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()
        if not self._process.stdout.readline():
            raise RuntimeError("R has stopped. Is glmnet installed?")
        return np.fromfile(Path(self._folder.name, "answer"))


class Glmnet:
    _session: ClassVar[Session | None] = None

    def __init__(self, tol: float | None, **params: Any) -> None:
        self.tol, self.params = tol, params

    def fit(self, X: Any, y: Any) -> Self:
        if Glmnet._session is None or Glmnet._session.X is not X:
            Glmnet._session = Session(X, y)
        if "Cs" in self.params:
            folds, count = np.empty(len(y)), self.params["cv"]
            for number, (_, test) in enumerate(StratifiedKFold(count).split(X, y), 1):
                folds[test] = number
            Cs = np.logspace(-4, 4, self.params["Cs"]) * len(y) * (1 - 1 / count)
            self.scores_ = -Glmnet._session.fit(folds=folds, **{"lambda": 1 / Cs}) / 2
            return self
        # glmnet is made for paths, and is slower or fails without the earlier penalties.
        Cs = self.params["C"] * len(y) * np.logspace(-3, 0, 10)
        # Its threshold is on a squared change.
        answer = Glmnet._session.fit(thresh=(self.tol or 3e-4) ** 2, **{"lambda": 1 / Cs})
        self.intercept_, self.coef_ = answer[:1], answer[1:]
        return self
