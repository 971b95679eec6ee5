"""Linear models: the usual optimiser runs on the client, and each sum that it needs is a read."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.config
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from dask.utils import parse_bytes

from ferrofit import _ferrofit
from ferrofit._base import atomic
from ferrofit._dask import sample as sampling
from ferrofit._dask.machine import Machine, Scaling, added, aligned, aligned_settings, block_sum
from ferrofit._dask.reading import Block, Census, TrainingBlocks
from ferrofit._dask.sample import Plan, Sample
from ferrofit._dask.support import Support
from ferrofit._linear import Fitted, Weights, score_count
from ferrofit._logistic.regression import FitSettings, LogisticRegression
from ferrofit._svm.linear import LinearSVC
from ferrofit._targets import class_weights
from ferrofit._validation import Floats, as_floats

#: Whoever allows fewer steps wants to see those steps, as in a fit in memory.
_LEAST_STEPS_FOR_A_START = 10
_GRAPH_WARNING = "distributed.admin.large-graph-warning-threshold"
_NO_L1 = "An L1 penalty cannot be fitted block by block: coordinate descent reads whole columns."


@atomic
def fit_logistic(estimator: LogisticRegression, blocks: TrainingBlocks) -> LogisticRegression:
    if estimator.firth or estimator.bounds is not None:
        name = "firth=True" if estimator.firth else "bounds"
        raise ValueError(
            f"A model with {name} cannot be fitted block by block. Drop it, or fit in memory."
        )
    C, l1_ratio = estimator._penalty()
    if l1_ratio > 0 and np.isfinite(C):
        raise ValueError(f"{_NO_L1} Set l1_ratio=0.")
    trainer = _Trainer(blocks, verbose=bool(estimator.verbose))
    census = trainer.census
    census.describe(estimator)
    settings = estimator._settings(C, l1_ratio)
    estimator._warn_of_ignored_settings()
    estimator._has_offset = False
    weights = class_weights(estimator.class_weight, census.classes, census.totals)
    machine = Machine("log", census.classes, weights, trainer.support)
    return estimator._adopt(
        settings, census.rows, trainer.fit(machine, settings, estimator._start())
    )


@atomic
def fit_linear_svc(estimator: LinearSVC, blocks: TrainingBlocks) -> LinearSVC:
    for name, needed in (("multi_class", "ovr"), ("loss", "squared_hinge")):
        if (given := getattr(estimator, name)) != needed:
            raise ValueError(
                f"A model with {name}={given!r} cannot be fitted block by block: its solver visits "
                f"single rows many times. Set {name}={needed!r}, or fit in memory."
            )
    if estimator.penalty == "l1":
        raise ValueError(f"{_NO_L1} Set penalty='l2'.")
    trainer = _Trainer(blocks, verbose=bool(estimator.verbose))
    classes = trainer.census.classes
    trainer.census.describe(estimator)
    weights = class_weights(estimator.class_weight, classes, trainer.census.totals)
    whole = Machine("squared_hinge", classes, weights, trainer.support)
    _ferrofit.check_class_totals(whole.totals(trainer.census.totals).tolist())
    # Against the rest, only a machine's own class has its class weight.
    against_rest = [
        replace(whole, class_weights=np.where(classes == label, weights, 1), singled_out=own)
        for own, label in enumerate(classes)
    ]
    settings = FitSettings(
        c=estimator.C,
        l1_ratio=0,
        fit_intercept=bool(estimator.fit_intercept),
        penalised_intercept=estimator.intercept_scaling,
        tol=estimator.tol,
        max_iter=estimator.max_iter,
        firth=False,
        factors=None,
        bounds=None,
    )
    machines = [whole] if len(classes) == 2 else against_rest
    return estimator._adopt(_joined([trainer.fit(machine, settings) for machine in machines]))


def _joined(fits: list[Fitted]) -> Fitted:
    return Fitted(
        np.concatenate([fit.coefficients for fit in fits]),
        np.concatenate([fit.intercepts for fit in fits]),
        max(fit.steps for fit in fits),
        next((fit.ending for fit in fits if fit.ending != "reached"), "reached"),
    )


@dataclass(frozen=True)
class _Survey:
    census: Census
    support: Support
    sample: Sample


class _Trainer:
    """Surveys the blocks once, and then fits any number of machines to them."""

    def __init__(self, blocks: TrainingBlocks, *, verbose: bool) -> None:
        self._blocks, self._verbose, self._reads = blocks, verbose, itertools.count(1)
        self._plan = Plan(len(blocks), sampling.MOST_ROWS)
        with self._reporting("classes and a sample"):
            survey = blocks.read(partial(_survey, self._plan), _merged_surveys).persist()
            census, support = compute(survey.census, survey.support)
        self.census: Census = census
        self.support: Support = support.if_narrow()
        self._sample = survey.sample

    def fit(self, machine: Machine, settings: FitSettings, start: Weights | None = None) -> Fitted:
        totals = machine.totals(self.census.totals).tolist()
        if machine.singled_out is None:
            _ferrofit.check_class_totals(totals)
        if settings.factors is not None:
            settings = settings._replace(factors=self.support.narrowed(settings.factors))
        columns = aligned(delayed(partial(_columns, machine, settings))(self._sample).compute())
        if start is not None:
            start = start._replace(coefficients=self.support.narrowed(start.coefficients))
        elif settings.max_iter >= _LEAST_STEPS_FOR_A_START:
            start = self._start(machine, settings)
        survey = {"columns": columns, "class_totals": totals, "rows": self.census.rows}
        ask = partial(self._sum, machine, Scaling.of(columns))
        fitted = Fitted(
            **_ferrofit.remote_fit(ask, survey, machine.loss, settings, start, self._verbose)
        )
        coefficients = self.support.widened(fitted.coefficients, len(fitted.intercepts))
        return fitted._replace(coefficients=coefficients)

    def _start(self, machine: Machine, settings: FitSettings) -> Weights | None:
        fit_sample = delayed(partial(_fit_sample, machine, settings))
        if (rough := fit_sample(self._sample).compute()) is None:
            return None
        find_focus = delayed(partial(sampling.focus_if_needed, self._plan, machine, rough=rough))
        if (focus := find_focus(self._sample).compute()) is not None:
            with self._reporting("a sample near the boundary"):
                draw = partial(sampling.focused_sample, self._plan, machine, focus)
                rough = fit_sample(self._blocks.read(draw, Sample.merged)).compute() or rough
        return Weights(*map(as_floats, rough))

    def _sum(self, machine: Machine, scaling: Scaling, message: dict[str, Any]) -> Floats:
        # Dask takes a large graph for a sign of data inside it, but this is the model.
        usual = parse_bytes(dask.config.get(_GRAPH_WARNING, 0))
        allowance = {_GRAPH_WARNING: usual + 4 * message["point"].nbytes}
        with self._reporting(message["quantity"]), dask.config.set(allowance):
            work = partial(block_sum, machine, scaling, message)
            return as_floats(self._blocks.read(work, added).compute())

    @contextmanager
    def _reporting(self, purpose: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self._verbose:
            read = f"read {next(self._reads)} of {len(self._blocks)} blocks"
            print(f"[ferrofit] {read}: {purpose}, {time.perf_counter() - start:.2f} s", flush=True)


def _survey(plan: Plan, block: Block) -> _Survey:
    data, census = block.read()
    _ferrofit.check_finite(data.X)
    sample = sampling.first_sample(plan, data, census.classes, block.number)
    return _Survey(census, Support.of(data.X), sample)


def _merged_surveys(parts: list[_Survey]) -> _Survey:
    census = Census.merged([part.census for part in parts])
    support = Support.merged([part.support for part in parts])
    return _Survey(census, support, Sample.merged([part.sample for part in parts]))


def _columns(machine: Machine, settings: FitSettings, sample: Sample) -> dict[str, Any]:
    return _ferrofit.sample_columns(sample.posed(machine).X, aligned_settings(settings))


def _fit_sample(machine: Machine, settings: FitSettings, sample: Sample) -> Weights | None:
    data = sample.posed(machine)
    parameters = score_count(data.n_classes) * data.X.shape[1]
    if len(data.codes) < sampling.LEAST_ROWS_PER_PARAMETER * parameters:
        return None
    fitted = Fitted(**_ferrofit.sample_fit(data, machine.loss, aligned_settings(settings)))
    return Weights(fitted.coefficients, fitted.intercepts)
