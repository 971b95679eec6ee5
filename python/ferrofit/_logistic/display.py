"""A summary's tables as text, as HTML and as pandas frames."""

import html
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ferrofit._extras import needs_extra
from ferrofit._input.categories import listed
from ferrofit._validation import Floats
from ferrofit._warn import warn

if TYPE_CHECKING:
    import pandas as pd


class Page(NamedTuple):
    title: str
    #: The header, and then the rows.
    cells: list[list[str]]
    #: How many of the columns hold words, and not numbers.
    labels: int
    footer: list[str]

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.cells, strict=True)]
        aligns = ("<" * self.labels).ljust(len(widths), ">")
        lines = [
            "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, aligns, widths, strict=True))
            for line in self.cells
        ]
        return "\n".join([self.title, *lines, *self.footer])

    def html(self) -> str:
        def row(cells: list[str], tag: str, attributes: str = "") -> str:
            inside = "".join(f"<{tag}{attributes}>{html.escape(cell)}</{tag}>" for cell in cells)
            return f"<tr>{inside}</tr>"

        (header, *body), title = self.cells, html.escape(self.title)
        footer = [row([line], "td", f' colspan="{len(header)}"') for line in self.footer]
        # The classes tell a notebook not to typeset names that contain dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{title}</caption>'
            f"<thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody>"
            f"<tfoot>{''.join(footer)}</tfoot></table>"
        )


def by_term(columns: dict[str, Any], names: Sequence[str], classes: Any = None) -> "pd.DataFrame":
    with needs_extra("cli"):
        import pandas as pd

    if classes is None:
        return pd.DataFrame(columns, pd.Index(names, name="term"))
    index = pd.MultiIndex.from_arrays([classes, list(names)], names=["class", "term"])
    return pd.DataFrame(columns, index)


def warn_of_gaps(names: list[str], values: Floats, message: str) -> None:
    if gaps := list(dict.fromkeys(itertools.compress(names, np.isnan(values)))):
        warn(message.format(listed(gaps)[1:-1]))
