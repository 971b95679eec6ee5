"""The steps of `ferrofit parity`: read, split once, compare each model, report."""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit

from ferrofit._files import replacing
from ferrofit._parity.compare import ContestError, Split, compare, plain_columns
from ferrofit._parity.contests import CONTESTS
from ferrofit._parity.dialect import Dialect
from ferrofit._parity.report import Report, print_report
from ferrofit._parity.status import Status
from ferrofit._parity.table import Table, bundled_table, find_name, read_table
from ferrofit._runtime import environment


def run(options: Namespace) -> Status:
    if options.plot:
        from ferrofit._parity.figure import check_path, draw

        check_path(options.plot)
    table = _load(options)
    classes, codes = np.unique(table.labels.to_numpy(), return_inverse=True)
    classes = classes.tolist()
    positive = _positive(options.positive, classes)
    split = Split(table.features, codes, *_split_rows(codes, options), len(classes), positive)
    models, reasons = _choose_models(options.models, table.features)
    if options.save_split:
        _save_split(table, split, options.save_split, options.csv)

    results, failures = [], []
    for number, name in enumerate(models, start=1):

        def progress(step: str, place: str = f"[{number}/{len(models)}]") -> None:
            print(place, step, file=sys.stderr, flush=True)

        try:
            results.append(compare(name, CONTESTS[name], split, progress))
        except ContestError as error:
            progress(f"{error} (--models chooses the others)")
            failures.append(f"No verdict for {name}. {error}")
    if not results:
        return Status.NO_VERDICT
    report = Report(
        source=table.source,
        target=str(table.labels.name),
        classes=classes,
        positive=None if positive is None else classes[positive],
        train_rows=len(split.train),
        test_rows=len(split.test),
        seed=options.seed,
        environment=environment(),
        notes=table.notes + reasons + failures,
        results=results,
        agrees=not failures and all(result.agrees for result in results),
    )
    if options.json:
        print(json.dumps(asdict(report), indent=2))
    else:
        print_report(report)
    if options.plot:
        draw(report, options.plot)
    if not all(result.agrees for result in results):
        return Status.DISAGREE
    return Status.NO_VERDICT if failures else Status.AGREE


def _load(options: Namespace) -> Table:
    if options.csv is not None:
        dialect = Dialect(**{field.name: getattr(options, field.name) for field in fields(Dialect)})
        return read_table(options.csv, dialect, options.target, options.ignore)
    if options.target or options.ignore:
        raise ValueError("--target and --ignore name columns of a file, so give its path too.")
    return bundled_table()


def _positive(wanted: str | None, classes: list[object]) -> int | None:
    if len(classes) == 2:
        if wanted and isinstance(classes[0], int):
            # The file's "+1" has become 1.
            wanted = wanted.removeprefix("+")
        return 1 if wanted is None else classes.index(find_name(wanted, classes, "--positive"))
    if wanted is not None:
        raise ValueError(
            f"--positive needs two classes, but there are {len(classes)}; leave it out."
        )
    return None


def _split_rows(codes: np.ndarray, options: Namespace) -> tuple[np.ndarray, np.ndarray]:
    if not 0 < options.test_size < 1:
        raise ValueError(f"--test-size must be between 0 and 1, but it is {options.test_size}.")
    if not 0 <= options.seed < 2**32:
        raise ValueError(f"--seed must be between 0 and 2**32 - 1, but it is {options.seed}.")
    splitter = StratifiedShuffleSplit(1, test_size=options.test_size, random_state=options.seed)
    try:
        train, test = next(splitter.split(codes, codes))
    except ValueError as error:
        raise ValueError(f"Cannot split {len(codes)} rows: {error}. Change --test-size.") from None
    return train, test


def _choose_models(wanted: str | None, features: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The models to run, and notes that say which columns each uses, and why."""
    plain = plain_columns(features)
    text = list(features.select_dtypes(exclude="float"))
    patchy = [name for name in features if name not in plain and name not in text]
    gapped_rows = int(features[plain].isna().any(axis=1).sum())
    is_ordinary = not (text or patchy or gapped_rows)
    cells = features[plain].to_numpy(dtype=float)
    cells = cells[~np.isnan(cells)]
    unmet = {name: c.need for name, c in CONTESTS.items() if c.need and not c.need.is_met(cells)}
    if wanted is None:
        runs = {"mixed": not is_ordinary, "weighted": True}
        models = [name for name in CONTESTS if runs.get(name, plain)]
        # The text models join by themselves only where the table holds counts.
        if "multinomial" in unmet:
            models = [name for name in models if not CONTESTS[name].need]
        models = [name for name in models if name not in unmet]
    else:
        models = list(
            dict.fromkeys(find_name(name, CONTESTS, "--models") for name in wanted.split(","))
        )
    if unsuited := [name for name in models if name in unmet]:
        raise ValueError(
            f"{unsuited[0]} needs numeric columns that hold {unmet[unsuited[0]].description}. "
            "Leave out the others with --ignore, or choose another model."
        )
    strict = ", ".join(name for name in models if not CONTESTS[name].takes_text_and_gaps)
    if strict and not plain:
        raise ValueError(f"No column is numeric and full enough for {strict}; pass --models mixed.")
    if is_ordinary:
        return models, [f"All {len(plain)} feature columns are complete numbers, and all are used."]

    notes = []
    if lenient := ", ".join(name for name in models if CONTESTS[name].takes_text_and_gaps):
        described = f", with {text} as categories" if text else ""
        notes.append(f"{lenient}: all {features.shape[1]} columns and every row{described}.")
    if strict:
        omitted = [f"the text in {text}"] * bool(text) + [f"the often empty {patchy}"] * bool(
            patchy
        )
        omitted += [f"{gapped_rows} row(s) with a gap"] * bool(gapped_rows)
        notes.append(
            f"{strict}: the references take only complete numbers, so these use {plain} and leave "
            f"out {' and '.join(omitted)}."
        )
    elif wanted is None:
        notes.append("The other models are left out: their references need complete numbers.")
    return models, notes


def _save_split(table: Table, split: Split, folder: Path, source: Path | None) -> None:
    paths = {folder / "train.csv": split.train, folder / "test.csv": split.test}
    if source is not None and source.resolve() in [path.resolve() for path in paths]:
        raise ValueError(f"--save-split would overwrite {source.name}; choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    whole = pd.concat([table.features, table.labels], axis=1)
    old = [str(path) for path in paths if path.exists()]
    # Both are written before either is renamed, so that the halves belong to one split.
    with ExitStack() as drafts:
        for path, rows in paths.items():
            whole.iloc[rows].to_csv(drafts.enter_context(replacing(path)), index=False)
    if old:
        print("--save-split replaced", " and ".join(old), file=sys.stderr)
