"""The package as a whole: its imports, its stubs, and the examples in its documentation."""

import doctest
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
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
PUBLIC = [getattr(m, name) for m in (ferrofit, ferrofit.plot, ferrofit.dask) for name in m.__all__]
WITHOUT_EXTRAS = """
    import sys
    class Absent:
        def find_spec(self, name, *args):
            if name in ("pandas", "rich", "matplotlib", "dask", "polars"):
                raise ModuleNotFoundError(name, name=name)
    sys.meta_path.insert(0, Absent())
    import ferrofit, ferrofit.__main__
    sys.stderr = sys.stdout
"""


def check_examples(text, name):
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.DocTestRunner(optionflags=flags).run(test)
    pyplot.close("all")
    assert not failed
    return attempted


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_docstring_examples(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert check_examples(inspect.getdoc(thing), thing.__name__) > 0
    section = re.search(r"Parameters\n-+\n(.*?)\n\n\w+\n-+\n", inspect.getdoc(thing), re.DOTALL)
    entries = re.findall(r"^\w[\w, ]*", section[1], re.MULTILINE) if section else []
    assert set(re.findall(r"\w+", " ".join(entries))) == set(inspect.signature(thing).parameters)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_manual_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text, "write examples as pycon, so that they are run"
    assert check_examples(text.replace("```", "\n"), page.name) >= text.count("```pycon")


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
    for name in ("plot", "dask"):
        try:
            __import__(f"ferrofit.{name}")
        except ImportError as error:
            print(error)
    """
    predicted, cli, status, plot, dask = run_python(WITHOUT_EXTRAS + script).splitlines()
    assert (predicted, status) == ("[1]", "2")
    for line, extra in [(cli, "cli"), (plot, "plot"), (dask, "dask")]:
        assert line.endswith(f'pip install ".[{extra}]"')


def test_a_broken_extra_is_not_called_missing():
    with pytest.raises(ImportError, match="undefined symbol"), needs_extra("plot"):
        raise ImportError("undefined symbol", name="matplotlib")
