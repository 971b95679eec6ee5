"""The examples and the pictures of the manual's pages."""

import re
import shutil

import ferrofit.plot
import pytest
from pages import COMMAND, IMAGES, PAGES, PICTURE, ROOT, run_examples


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples(page, public_file, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert "```python" not in text, "write examples as pycon, so that they are run"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "data").mkdir()
    for name in re.findall(r"\bdata/(\S+)", " ".join(COMMAND.findall(text))):
        shutil.copyfile(public_file(name), tmp_path / "data" / name)
    monkeypatch.chdir(tmp_path)
    blocks = text.count("```pycon") + text.count("```console")
    assert run_examples(text, page.name) >= blocks


def test_the_pictures_are_those_that_the_pages_show():
    shown = [name for page in PAGES for name in PICTURE.findall(page.read_text(encoding="utf-8"))]
    assert sorted(shown) == sorted(path.name for path in IMAGES.glob("*.png"))


def test_the_plots_page_shows_every_plot():
    shown = PICTURE.findall((ROOT / "docs/plots.md").read_text(encoding="utf-8"))
    assert {f"{name}.png" for name in ferrofit.plot.__all__} <= set(shown)
