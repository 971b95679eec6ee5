"""Adds the pages that only the site has: the README, the changelog and the API reference."""

from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
PACKAGE = griffe.load("ferrofit", search_paths=[ROOT / "python"], allow_inspection=False)
MODULES = ["ferrofit.plot", "ferrofit.dask", "ferrofit.onnx"]
#: Classes that a public function returns, to be shown on its page.
RESULTS = {
    "logistic_summary": "ferrofit._logistic.results.LogisticSummary",
    "logit": "ferrofit._formula.summary.FormulaSummary",
}
FROM_SCIKIT_LEARN = """
## From scikit-learn

The class also has `get_params`, `set_params` and the methods that request metadata. Unless it is
described above, `score(X, y, sample_weight=None)` is the accuracy. A fit also sets
`n_features_in_`, and `feature_names_in_` if the columns have names.
"""


def reference_pages() -> dict[str, str]:
    """The Markdown of a page for each public name, and for each public module."""
    pages = {}
    for name in sorted(map(str, PACKAGE.exports), key=lambda name: (name.islower(), name.lower())):
        pages[name] = f"::: ferrofit.{name}\n"
        if PACKAGE[name].is_class:
            pages[name] += FROM_SCIKIT_LEARN
        if name in RESULTS:
            options = "{heading_level: 2, show_root_full_path: false, merge_init_into_class: false}"
            pages[name] += f"\n::: {RESULTS[name]}\n    options: {options}\n"
    return pages | {module: f"::: {module}\n" for module in MODULES}


def on_config(config: MkDocsConfig) -> None:
    config.nav.append({"API reference": [{name: f"api/{name}.md"} for name in reference_pages()]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for source, name in {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md"}.items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    for name, page in reference_pages().items():
        files.append(File.generated(config, f"api/{name}.md", content=page))


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("](../README.md", "](index.md")
