"""Refuses CSV files whose columns Dask would mix up.

`read_csv` gives the first file's header to each block but a file's first. So where another file
orders its columns differently, its later blocks have the right names over the wrong cells.
"""

import copy
import re
from typing import Any

#: Enough for a header, and any title above it.
_OPENING_BYTES = 1 << 16
_OPENING_LINES = 50


def check_headers(frame: Any) -> None:
    for step in frame.expr.walk():
        if "label" not in step._parameters or step.operand("label") != "read-csv":
            continue
        names, (blocks, places) = _cells(step.func.keywords["header"]), step.iterables
        for block, (_, is_first, is_last) in zip(blocks, places, strict=True):
            if is_first and not is_last:
                _check_header(block.args[0], names)


def _check_header(source: Any, names: list[bytes]) -> None:
    with copy.copy(source) as file:
        lines = file.read(_OPENING_BYTES).splitlines()[:_OPENING_LINES]
    if any(own != names and sorted(own) == sorted(names) for own in map(_cells, lines)):
        raise ValueError(
            f"{source.path} orders its columns otherwise than the first file, and Dask would "
            "mislabel all its blocks but one. Pass blocksize=None to read_csv, or read that file "
            "apart and join the frames with concat."
        )


def _cells(line: bytes) -> list[bytes]:
    return re.findall(rb"""[^,;|"'\s]+""", line.removeprefix(b"\xef\xbb\xbf"))
