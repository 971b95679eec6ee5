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
from ferrofit._parity.compare import ContestError, Split, compare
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
    train, test = _split_rows(codes, options)
    plain = table.plain_columns()
    split = Split(table.features, plain, codes, train, test, len(classes), positive, table.dated)
    models, reasons = _choose_models(options.models, table)
    if options.save_split:
        _save_split(table, split, options.save_split)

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
    is_lone = np.bincount(codes)[codes] == 1
    rest = np.flatnonzero(~is_lone)
    try:
        train, test = next(splitter.split(rest, codes[rest]))
    except ValueError as error:
        raise ValueError(f"Cannot split {len(codes)} rows: {error}. Change --test-size.") from None
    # The only row of a class comes first, so that a sample of the training rows has it too.
    return np.concatenate([np.flatnonzero(is_lone), rest[train]]), rest[test]


def _choose_models(wanted: str | None, table: Table) -> tuple[list[str], list[str]]:
    """The models to run, and notes that say which columns each uses, and why."""
    features, plain, times = table.features, table.plain_columns(), list(table.times)
    text = list(features.select_dtypes(exclude="float"))
    patchy = features.columns.difference([*plain, *text, *times], sort=False).tolist()
    gapped_rows = int(features[plain].isna().any(axis=1).sum())
    is_ordinary = not (text or times or patchy or gapped_rows)
    cells = features[plain].to_numpy(dtype=float)
    cells = cells[~np.isnan(cells)]
    unmet = {name: c.need for name, c in CONTESTS.items() if c.need and not c.need.is_met(cells)}
    if wanted is None:
        runs = {"mixed": not is_ordinary, "weighted": True}
        models = [name for name in CONTESTS if runs.get(name, plain)]
        models = [name for name in models if not CONTESTS[name].is_on_request]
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
        described += f", with {times} as times" if times else ""
        notes.append(f"{lenient}: all {features.shape[1]} columns and every row{described}.")
    if strict:
        kinds = {"the text in": text, "the times in": times, "the often empty": patchy}
        omitted = [f"{kind} {names}" for kind, names in kinds.items() if names]
        omitted += [f"{gapped_rows} row(s) with a gap"] * bool(gapped_rows)
        notes.append(
            f"{strict}: the references take only complete numbers, so these use {plain} and leave "
            f"out {' and '.join(omitted)}."
        )
    elif wanted is None:
        notes.append("The other models are left out: their references need complete numbers.")
    return models, notes


def _save_split(table: Table, split: Split, folder: Path) -> None:
    whole = pd.concat([pd.DataFrame({**table.features, **table.times}), table.labels], axis=1)
    halves = {folder / "train.csv": split.train, folder / "test.csv": split.test}
    files = {path: whole.iloc[rows].to_csv(index=False).encode() for path, rows in halves.items()}
    for path, content in files.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise ValueError(
                f"--save-split would overwrite {path}, which is not this split. Delete it, or "
                "choose another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    # Both are written before either is renamed, so that a failure leaves no half.
    with ExitStack() as drafts:
        for path, content in files.items():
            if not path.exists():
                file = drafts.enter_context(replacing(path))
                file.write(content)
                file.flush()
