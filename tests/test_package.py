"""The package as a whole: its imports, its stubs, and the examples in its docstrings."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ferrofit
import ferrofit.dask
import ferrofit.plot
import pytest
from ferrofit._extras import needs_extra
from pages import run_examples

ROOT = Path(__file__).parent.parent
PUBLIC = [getattr(m, name) for m in (ferrofit, ferrofit.plot, ferrofit.dask) for name in m.__all__]
WITHOUT_EXTRAS = """
    import sys
    class Absent:
        def find_spec(self, name, *args):
            if name in ("pandas", "rich", "matplotlib", "dask", "polars", "skl2onnx"):
                raise ModuleNotFoundError(name, name=name)
    sys.meta_path.insert(0, Absent())
    import ferrofit, ferrofit.__main__
    sys.stderr = sys.stdout
"""


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_docstring_examples(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples(inspect.getdoc(thing), thing.__name__, tmp_path) > 0
    section = re.search(r"Parameters\n-+\n(.*?)\n\n\w+\n-+\n", inspect.getdoc(thing), re.DOTALL)
    entries = re.findall(r"^\w[\w, ]*", section[1], re.MULTILINE) if section else []
    assert set(re.findall(r"\w+", " ".join(entries))) == set(inspect.signature(thing).parameters)


def test_the_stubs_match_the_extension(tmp_path):
    # Beside an empty package, so that mypy does not read pandas and matplotlib as well.
    (package := tmp_path / "stubs" / "ferrofit").mkdir(parents=True)
    (package / "__init__.pyi").touch()
    shutil.copy(ROOT / "python/ferrofit/_ferrofit.pyi", package)
    result = subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", "ferrofit._ferrofit"],
        cwd=tmp_path,
        env={**os.environ, "MYPYPATH": str(package.parent)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout


def test_a_missing_extra_gives_one_line(run_python):
    script = """
    print(ferrofit.MixedNB().fit([[0, "a"], [1, "b"]], [0, 1]).predict([[1, "b"]]))
    print(ferrofit.__main__.main(["parity"]))
    for name in ("plot", "dask", "onnx"):
        try:
            __import__(f"ferrofit.{name}")
        except ImportError as error:
            print(error)
    """
    predicted, cli, status, plot, dask, onnx = run_python(WITHOUT_EXTRAS + script).splitlines()
    assert (predicted, status) == ("[1]", "2")
    for line, extra in [(cli, "cli"), (plot, "plot"), (dask, "dask"), (onnx, "onnx")]:
        assert line.endswith(f'pip install ".[{extra}]"')


def test_a_broken_extra_is_not_called_missing():
    with pytest.raises(ImportError, match="undefined symbol"), needs_extra("plot"):
        raise ImportError("undefined symbol", name="matplotlib")


def test_skl2onnx_beside_a_scikit_learn_that_it_cannot_import(run_python, tmp_path):
    # This is how skl2onnx 1.20 fails beside scikit-learn 1.10. The script's folder comes first.
    (tmp_path / "skl2onnx.py").write_text("from sklearn.linear_model import RemovedClassifier")
    script = """
    try:
        import ferrofit.onnx
    except ImportError as error:
        print(error)
    """
    message = run_python(script).strip()
    assert message.startswith("The installed skl2onnx does not import beside scikit-learn")
    assert message.endswith('pip install "scikit-learn<1.10"')
