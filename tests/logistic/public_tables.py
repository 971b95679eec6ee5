"""Public tables that need no download, and what R says of them.

`python tests/logistic/public_tables.py` writes r_answers.txt anew. It needs Rscript, with the
packages car, glmnet and logistf.
"""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from statsmodels import datasets

HERE = Path(__file__).parent


def _spector():
    """Spector and Mazzeo's 32 students."""
    return datasets.spector.load_pandas().data.rename(columns={"GRADE": "y"})


def _election():
    """The 1996 American National Election Study. The offset only has to be a known number."""
    data = datasets.anes96.load_pandas().data
    columns = data[["TVnews", "selfLR", "ClinLR", "age", "educ", "income"]]
    return columns.assign(y=data.vote, offset=0.3 * data.DoleLR - 0.1 * data.logpopul)


def _parties():
    """The same voters, as Democrats, independents and Republicans."""
    party = datasets.anes96.load_pandas().data.PID
    return _election().drop(columns="offset").assign(y=np.digitize(party, [2, 5]))


def _rare():
    """Every eighth voter. None of the most liberal voted for Dole, which separates them."""
    data = _election()[::8].reset_index(drop=True)
    return data[["age", "educ", "y", "offset"]].assign(liberal=1.0 * (data.selfLR <= 2))


def _setosa():
    """Fisher's irises. The two columns together separate the first species completely."""
    X, y = load_iris(return_X_y=True)
    return pd.DataFrame({"length": X[:, 0], "width": X[:, 1], "y": 1 * (y == 0)})


def _smoking():
    """Liu's counts of smoking and lung cancer in eight Chinese cities, a row for each cell."""
    counts = datasets.china_smoking.load_pandas().data
    cities = np.eye(len(counts))[:, 1:].repeat(4, axis=0)
    return pd.DataFrame(cities, columns=list(counts.index[1:])).assign(
        smokes=[1, 1, 0, 0] * 8, y=[1, 0, 1, 0] * 8, weight=counts.to_numpy().ravel()
    )


TABLES = {
    make.__name__[1:]: cache(make)
    for make in (_spector, _election, _parties, _rare, _setosa, _smoking)
}


def table(name):
    """`X`, `y`, and any offset or weights as the keywords of a fit."""
    X = TABLES[name]().copy()
    keywords = {"offset": "offset", "sample_weight": "weight"}
    extras = {key: X.pop(column).to_numpy() for key, column in keywords.items() if column in X}
    return X, X.pop("y").to_numpy(dtype=int), extras


@cache
def r_answers():
    lines = (HERE / "r_answers.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return {name: np.array(values, dtype=float) for name, *values in rows}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, make in TABLES.items():
            make().to_csv(Path(folder, f"{name}.csv"), index=False)
        answers = subprocess.check_output(["Rscript", HERE.resolve() / "r_answers.R"], cwd=folder)
    (HERE / "r_answers.txt").write_bytes(answers)
