"""From a formula and a frame to a summary."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ferrofit._formula.cells import frame_of
from ferrofit._formula.defects import name_defect, refuse_separating_levels
from ferrofit._formula.design import Design, Values, stack
from ferrofit._formula.factors import Factor, names_in_scope
from ferrofit._formula.grammar import absent_column, parse
from ferrofit._formula.summary import FormulaSummary, with_a_column
from ferrofit._formula.table import Roles, Table, read_table
from ferrofit._input.categories import listed
from ferrofit._logistic.regression import LogisticRegression
from ferrofit._logistic.results import LogisticSummary
from ferrofit._logistic.rows import maximise
from ferrofit._logistic.summary import summarise
from ferrofit._targets import TrainingSet
from ferrofit._validation import Floats, Matrix, as_floats, compress

#: A matrix with a larger share of non-zeros is smaller as an array, or nearly so.
_DENSE_SHARE = 0.5


def fit_formula(
    formula: str, data: Any, roles: Roles, context: Mapping[str, Any], firth: bool, **options: Any
) -> FormulaSummary:
    frame, named = frame_of(data), [name for name in roles if name is not None]
    if absent := [name for name in named if name not in frame.columns]:
        raise absent_column(absent[0], frame.columns)
    parsed = parse(formula, frame.columns, named, names_in_scope(context))
    table = read_table(frame, parsed, roles, context)
    if len(table.classes) > 2 and (firth or roles.offset):
        raise ValueError(
            f"firth=True and an offset take two classes, but {parsed.response.text!r} has "
            f"{listed(table.classes.tolist())}. Fit two at a time."
        )
    predictors = parsed.predictors.items()
    factors = {text: Factor.of(own, table.readings, context) for text, own in predictors}
    values = {text: own.fit(table.every, table.distinct) for text, own in factors.items()}
    design = Design.of(parsed, factors, values)
    if not firth:
        refuse_separating_levels(design, values, table)
    if options["reference"] is None:
        options["reference"] = table.first_level
    model = LogisticRegression(C=np.inf, firth=firth)
    offset = None if roles.offset is None else table.distinct[roles.offset][:, np.newaxis]
    design, summary = _fit(model, design, values, table, offset, options)
    return FormulaSummary(
        **vars(summary),
        formula=formula,
        classes_=table.classes,
        baselines=design.baselines(),
        n_dropped=table.n_dropped,
        _design=design,
        _model=model,
        _readings=table.readings,
        _offset=roles.offset,
        _remarks=_remarks(design, table),
        _distinct=table.distinct,
    )


def _fit(
    model: LogisticRegression,
    design: Design,
    values: Values,
    table: Table,
    offset: Floats | None,
    options: dict[str, Any],
) -> tuple[Design, LogisticSummary]:
    """Fit `model`, without the columns that only unseen combinations of levels could tell apart."""
    places, codes, classes = table.places, table.codes, len(table.classes)
    X = with_a_column(stack(design.blocks, values, len(codes)))
    terms, names = design.terms(), design.names() or ["intercept"]
    blocks = zip(design.blocks, terms, strict=True)
    spare = {column for block, term in blocks if len(block.unseen) for column in term.columns}
    if spare and (empty := spare - {*np.unique(X.indices).tolist()}):
        return _fit(model, design.without(empty), values, table, offset, options)
    model.fit_intercept = design.has_intercept and bool(design.names())
    model.classes_, model.n_features_in_ = table.classes, X.shape[1]
    model._has_offset = offset is not None
    totals = as_floats(np.bincount(places, table.weights))
    # The errors need the rows themselves, to tell repeats from survey weights, and for clusters.
    merged = TrainingSet(_as_cells(X), codes, classes, totals)
    given = TrainingSet(_as_cells(X, places), codes[places], classes, table.weights)
    try:
        fitted = maximise(merged, offset, model.fit_intercept, firth=model.firth)
        model._set_weights(fitted.coefficients, fitted.intercepts)
        offsets = None if offset is None else offset[places]
        terms = [term for term in terms if term.columns]
        summary = summarise(model, given, offsets, names, terms, clusters=table.clusters, **options)
    except ValueError as error:
        if aliased := spare & {group[0] for group in vars(error).get("collinear", [])}:
            return _fit(model, design.without(aliased), values, table, offset, options)
        name_defect(error, names, classes)
        raise
    merged = merged._replace(weights=totals * summary.n_obs / totals.sum())
    assert summary._fitted is not None
    rows = summary._fitted._replace(data=merged, weights=totals, offset=offset)
    return design, dataclasses.replace(summary, _fitted=rows)


def _as_cells(X: Any, rows: Any = slice(None)) -> Matrix:
    is_dense = X.nnz > _DENSE_SHARE * X.shape[0] * X.shape[1]
    return X.toarray()[rows] if is_dense else compress(X[rows])


def _remarks(design: Design, table: Table) -> list[str]:
    remarks = []
    if baselines := design.baselines():
        remarks.append(f"Baselines: {', '.join(f'{k} = {v!r}' for k, v in baselines.items())}")
    if count := table.n_dropped:
        verb = "row had gaps and was" if count == 1 else "rows had gaps and were"
        remarks.append(f"{count:,} {verb} left out: {table.gaps}")
    for block in design.blocks:
        if lost := int(np.sum(~block.is_kept)):
            cells = [block.crossing.describe(number) for number in block.unseen[:3]]
            cells += [f"{len(block.unseen) - 3:,} more"] * (len(block.unseen) > 3)
            remarks.append(
                f"No row has {', or '.join(cells)}, so {block.name} lacks {lost:,} of its "
                f"{len(block.names):,} columns"
            )
    return remarks
