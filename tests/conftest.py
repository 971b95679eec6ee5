import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from sklearn.base import clone

matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
# Several checkouts can share one folder beside them.
FOLDER = next(filter(Path.is_dir, [ROOT / "data", ROOT / "../shared/data"]), ROOT / "data")
DATA = Path(os.environ.get("FERROFIT_DATA", FOLDER)).resolve()


@pytest.fixture
def model(request):
    """The estimator from `helpers.each`, copied so that no test sees another's fit."""
    return clone(request.param)


@pytest.fixture(scope="session")
def public_file():
    """Find a file of docs/data.md, which is not part of the project, by any of its names."""

    def find(*names):
        for name in names:
            if (path := DATA / name).exists():
                return path
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        return give_up(f"{names[0]} is not in {DATA}. docs/data.md says where to download it.")

    return find


@pytest.fixture(scope="session")
def data_file(public_file):
    """Find a file of the banana data."""
    return lambda part: public_file(f"banana_{part}.csv", f"{part}.csv")


@pytest.fixture(scope="session")
def banana(data_file):
    train, test = (pd.read_csv(data_file(part)) for part in ("train", "test"))
    y, y_test = train.pop("Quality").to_numpy(), test.pop("Quality").to_numpy()

    def counts(model):
        said, is_good = model.predict(test) == "Good", y_test == "Good"
        cells = [said & is_good, ~said & ~is_good, said & ~is_good, ~said & is_good]
        return tuple(int(cell.sum()) for cell in cells)

    return SimpleNamespace(X=train, y=y, X_test=test, counts=counts)


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a new interpreter, and return what it prints."""

    def run(script, *arguments, **environment):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **environment}
        result = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=240
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
