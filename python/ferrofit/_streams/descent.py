"""What `SGDLogisticRegression` keeps between batches."""

from typing import Any, NamedTuple

from ferrofit import _ferrofit
from ferrofit._streams.patched import PatchedTable
from ferrofit._streams.thin import Thin
from ferrofit._validation import Floats


class CoefficientStream(NamedTuple):
    table: PatchedTable
    names: tuple[str, ...] = ("coef_",)
    predicts: bool = True

    def values(self) -> tuple[Floats]:
        return (self.table.whole(),)

    def model_of(self, estimator: Any, rows: Thin) -> _ferrofit.Model:
        coefficients = rows.padded(self.table.take(rows.columns))
        return _ferrofit.linear_model(coefficients, estimator._intercepts())


class LossCurve(NamedTuple):
    """A list that grows without a copy."""

    length: int
    #: The last losses, and the link of those before them.
    link: tuple[Any, ...] = ()
    names: tuple[str, ...] = ("loss_curve_",)

    def plus(self, losses: list[float]) -> "LossCurve":
        return LossCurve(self.length + len(losses), (tuple(losses), self.link))

    def values(self) -> tuple[list[float]]:
        parts, link = [], self.link
        while link:
            losses, link = link
            parts.append(losses)
        return ([loss for losses in reversed(parts) for loss in losses],)
