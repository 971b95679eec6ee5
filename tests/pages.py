"""Runs the examples of the manual. As a script, it redraws docs/images from them.

A `pycon` block is a doctest, and so is a `console` block, whose `$` lines are commands. A picture
from docs/images is the figure that the examples above it drew last.
"""

import contextlib
import doctest
import re
import runpy
import shlex
import sys
import tempfile
from pathlib import Path
from unittest import mock

import matplotlib
from ferrofit.__main__ import main
from matplotlib import pyplot
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs/images"
# export/test_recipes.py runs the page that is left out, a section at a time.
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/deploying.md"})]
PICTURE = re.compile(r"^!\[[^]]+\]\(images/(.+)\)$", re.MULTILINE)
COMMAND = re.compile(r"^\$ (.+)$", re.MULTILINE)


def run_command(line):
    """In this process, because a new one spends seconds on its imports."""
    program, *arguments = shlex.split(line)
    if program == "ferrofit":
        assert main(arguments) == 0
        return
    assert program == "python"
    with mock.patch.object(sys, "argv", arguments):
        runpy.run_path(arguments[0], run_name="__main__")


def as_doctest(console_block):
    commands = COMMAND.sub(lambda line: f">>> run_command({line[1]!r})", console_block[0])
    return commands.replace("\n\n", "\n<BLANKLINE>\n")


def save_picture(path):
    pyplot.savefig(path, dpi=100, bbox_inches="tight")
    # A palette keeps the repository small.
    with Image.open(path) as drawn:
        small = drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    small.save(path, optimize=True)


def run_examples(text, name, picture_folder=None):
    """Check every example in `text`, draw its pictures, and return how many examples ran."""
    text = re.sub(r"```console\n.*?```", as_doctest, text, flags=re.DOTALL).replace("```", "\n")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    parts, names = [*PICTURE.split(text), None], {"run_command": run_command}
    for examples, picture in zip(parts[::2], parts[1::2], strict=True):
        test = doctest.DocTestParser().get_doctest(examples, names, name, None, 0)
        assert not runner.run(test, clear_globs=False).failed
        names = test.globs
        if picture:
            assert pyplot.get_fignums(), f"no example draws {picture}"
            if picture_folder:
                save_picture(picture_folder / picture)
            else:
                pyplot.gcf().canvas.draw()
        pyplot.close("all")
    return runner.tries


if __name__ == "__main__":
    matplotlib.use("Agg")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for page in PAGES:
            if PICTURE.search(text := page.read_text(encoding="utf-8")):
                run_examples(text, page.name, IMAGES)
