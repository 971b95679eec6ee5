"""Each section of docs/deploying.md, on its own. `make recipes` installs MLflow and SHAP."""

import doctest
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/deploying.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in re.split(r"(?m)^## ", PAGE)[1:])
NEEDS = {"ONNX": ["onnxruntime", "skl2onnx"], "MLflow": ["mlflow"], "SHAP": ["shap"]}


@pytest.mark.parametrize("title", SECTIONS)
def test_recipe(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    for module in NEEDS.get(title, []):
        # Only skl2onnx may be installed yet fail to import, as beside scikit-learn 1.10.
        absent = ImportError if module == "skl2onnx" else ModuleNotFoundError
        pytest.importorskip(module, exc_type=absent)
    text = SECTIONS[title]
    assert "```python" not in text, "write examples as pycon, so that they are run"
    test = doctest.DocTestParser().get_doctest(text.replace("```", "\n"), {}, title, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.DocTestRunner(optionflags=flags).run(test)
    assert not failed
    assert attempted >= text.count("```pycon") > 0
