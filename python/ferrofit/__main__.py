"""The command line: `ferrofit parity`."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ferrofit._extras import needs_extra
from ferrofit._ferrofit import VERSION
from ferrofit._parity.status import Status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ferrofit")
    parser.add_argument("--version", action="version", version=f"ferrofit {VERSION}")
    parity = parser.add_subparsers(dest="command", required=True).add_parser(
        "parity",
        help="compare ferrofit with scikit-learn and SciPy on your data",
        description="Give one split to each Rust model and to an independent Python reference.",
        epilog="Exit status: 0 if each model agrees or its reference is shown to have failed, 1 if "
        "any disagrees, 2 for bad input, 3 if a failure left no verdict.",
    )
    add = parity.add_argument
    add("csv", nargs="?", metavar="FILE", type=Path, help="a table (default: breast cancer data)")
    add("--target", metavar="COLUMN", help="the column of labels (default: the last)")
    add("--positive", metavar="LABEL", help="the positive one of two classes (default: the last)")
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave out; repeatable")
    models = (
        "gaussian, kde, mixed, weighted, logistic, svc, linear_svc, nu_svc, one_class, "
        "multinomial, complement, bernoulli and categorical"
    )
    add("--models", metavar="LIST", help=f"some of {models}, joined by commas")
    add("--test-size", metavar="SHARE", type=float, default=0.2, help="default: 0.2")
    add("--seed", type=int, default=42, help="seeds the split (default: 42)")
    add = parity.add_argument_group("reading the file").add_argument
    add(
        "--format",
        choices=["csv", "arff", "libsvm", "parquet"],
        help="default: by the suffix, or csv",
    )
    add("--no-header", action="store_true", help="the first row is data; columns are 1, 2, ...")
    add(
        "--quote",
        choices=['"', "'"],
        metavar="MARK",
        help="""the mark around cells: " (default) or '""",
    )
    add("--sep", help=r"such as ';', '\t', or ' ' for any blanks (default: sniffed)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',' (default: by the cells)")
    add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--skip-rows", metavar="N", type=int, default=0, help="lines above the header")
    add = parity.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON in place of the tables")
    saving = "write train.csv and test.csv there; replaces no file that differs"
    add("--save-split", metavar="DIR", type=Path, help=saving)
    add("--plot", metavar="FILE", type=Path, help="draw the confusion matrices and speed-ups")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = _parity(_parser().parse_args(argv))
    _drop_unwritable_output()
    return int(status)


def _parity(options: argparse.Namespace) -> Status:
    try:
        with needs_extra("cli"):
            from ferrofit._parity.command import run
        status = run(options)
        print(end="", flush=True)
        return status
    except BrokenPipeError:
        return Status.CLOSED_PIPE
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except (ImportError, MemoryError, OSError, ValueError) as error:
        _complain(" ".join(str(error).split()) or type(error).__name__)
        return Status.BAD_INPUT
    # Python would exit with 1, which means "disagree". A Rust panic is no `Exception`.
    except BaseException:
        _complain(f"an unexpected failure left no verdict.\n{traceback.format_exc().rstrip()}")
        return Status.NO_VERDICT


def _complain(message: str) -> None:
    with suppress(OSError):
        print("ferrofit: error:", message, file=sys.stderr)


def _drop_unwritable_output() -> None:
    """Python would try it again at exit, and replace the status with its own."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    sys.exit(main())
