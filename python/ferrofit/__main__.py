"""The command line: `ferrofit parity`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ferrofit._extras import needs_extra
from ferrofit._ferrofit import VERSION

BAD_INPUT = 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ferrofit")
    parser.add_argument("--version", action="version", version=f"ferrofit {VERSION}")
    parity = parser.add_subparsers(dest="command", required=True).add_parser(
        "parity",
        help="compare ferrofit with scikit-learn and SciPy on your data",
        description="Give one split to each Rust model and to an independent Python reference.",
        epilog="Exit status: 0 if all models agree, 1 if any disagrees, 2 for bad input.",
    )
    add = parity.add_argument
    add("csv", nargs="?", type=Path, help="a table with a header (default: breast cancer data)")
    add("--target", metavar="COLUMN", help="the column of labels (default: the last)")
    add("--positive", metavar="LABEL", help="the positive one of two classes (default: the last)")
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave out; repeatable")
    add("--models", metavar="LIST", help="some of gaussian,kde,mixed,logistic,svc")
    add("--test-size", metavar="SHARE", type=float, default=0.2, help="default: 0.2")
    add("--seed", type=int, default=42, help="seeds the split (default: 42)")
    add = parity.add_argument_group("reading the file").add_argument
    add("--sep", help=r"the separator, such as ';' or '\t' (default: sniffed)")
    add("--decimal", choices=[".", ","], default=".", metavar="MARK", help="'.' (default) or ','")
    add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip-rows", metavar="N", type=int, default=0, help="lines above the header")
    add = parity.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--save-split", metavar="DIR", type=Path, help="write train.csv and test.csv there")
    add("--plot", metavar="FILE", type=Path, help="draw the confusion matrices and speed-ups")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        with needs_extra("cli"):
            from ferrofit._parity.command import run
        return run(options)
    except (ImportError, MemoryError, OSError, ValueError) as error:
        print("ferrofit: error:", *str(error).split(), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
