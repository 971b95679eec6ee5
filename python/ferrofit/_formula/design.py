"""The model's matrix, which stays sparse, and the combinations of levels that its rows lack."""

import functools
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms.contrasts import CustomContrasts, TreatmentContrasts
from numpy.typing import NDArray
from scipy import sparse

from ferrofit._formula.cells import Cells
from ferrofit._formula.factors import Factor
from ferrofit._formula.grammar import Parsed, Product
from ferrofit._logistic.terms import Term

#: The values of each factor by its name.
Values = Mapping[str, NDArray[Any]]
#: Their covariance alone takes 800 MB.
_MOST_COLUMNS = 10_000


class Crossing(NamedTuple):
    """The levels of a term's categorical factors, in all their combinations."""

    factors: list[Factor]

    @property
    def shape(self) -> list[int]:
        return [len(factor.levels or ()) for factor in self.factors]

    def numbers(self, values: Values) -> NDArray[np.intp]:
        return np.asarray(np.ravel_multi_index([values[f.name] for f in self.factors], self.shape))

    def describe(self, number: int) -> str:
        places = zip(self.factors, np.unravel_index(number, self.shape), strict=True)
        return " with ".join(f"{f.name} = {(f.levels or ())[place]!r}" for f, place in places)


class Block(NamedTuple):
    """One term's columns."""

    name: str
    factors: list[Factor]
    products: list[Product]
    names: list[str]
    #: Which of the `names` are in the model.
    is_kept: NDArray[np.bool_]
    #: The numbers of the combinations of levels that no row had.
    unseen: NDArray[np.intp]

    @property
    def crossing(self) -> Crossing:
        return Crossing([factor for factor in self.factors if factor.levels is not None])

    @property
    def sources(self) -> frozenset[str]:
        return frozenset(name for factor in self.factors for name in factor.readings)

    @property
    def frees_each_level(self) -> bool:
        """Whether the model can move the log odds of one combination of levels alone."""
        return all(
            factor.levels is not None and not isinstance(factor.contrasts, CustomContrasts)
            for factor in self.factors
        )

    def matrix(self, values: Values) -> Any:
        factors = {factor.name: factor for factor in self.factors}
        parts = [
            scale
            * functools.reduce(
                _row_products, [factors[name].columns(values[name], cut) for name, cut in own]
            )
            for scale, own in self.products
        ]
        matrix = sparse.hstack(parts, format="csr") if len(parts) > 1 else parts[0]
        return matrix if self.is_kept.all() else matrix[:, self.is_kept]

    def first_unseen(self, values: Values) -> str | None:
        if not len(self.unseen):
            return None
        found = np.intersect1d(self.crossing.numbers(values), self.unseen)
        return self.crossing.describe(found[0]) if len(found) else None


class Design(NamedTuple):
    factors: dict[str, Factor]
    blocks: list[Block]
    has_intercept: bool

    @classmethod
    def of(cls, parsed: Parsed, factors: dict[str, Factor], values: Values) -> "Design":
        spanning = [name for name, factor in factors.items() if factor.spans_a_constant]
        terms = [term for term in parsed.products(spanning) if term[1]]
        blocks = [_block([factors[n] for n in names], own, values) for names, own in terms if names]
        design = cls(factors, blocks, len(blocks) < len(terms))
        _check_width(len(design.names()), "The formula")
        return design

    def names(self) -> list[str]:
        return [name for b in self.blocks for name in itertools.compress(b.names, b.is_kept)]

    def terms(self) -> list[Term]:
        ends = itertools.accumulate((int(block.is_kept.sum()) for block in self.blocks), initial=0)
        return [
            Term(b.name, list(range(*own)), frozenset(f.name for f in b.factors), b.sources)
            for b, own in zip(self.blocks, itertools.pairwise(ends), strict=True)
        ]

    def baselines(self) -> dict[str, Any]:
        products = (product for block in self.blocks for product in block.products)
        reduced = {name for product in products for name, is_cut in product.factors if is_cut}
        return {
            name: factor.baseline
            for name, factor in self.factors.items()
            if name in reduced and isinstance(factor.contrasts, TreatmentContrasts)
        }

    def without(self, columns: Collection[int]) -> "Design":
        blocks = []
        for block, term in zip(self.blocks, self.terms(), strict=True):
            is_kept = block.is_kept.copy()
            is_kept[is_kept] = np.isin(term.columns, list(columns), invert=True)
            blocks.append(block._replace(is_kept=is_kept))
        return self._replace(blocks=blocks)

    def transform(self, cells: Cells, rows: int) -> Any:
        """The matrix of new rows."""
        values = {name: factor.values(cells) for name, factor in self.factors.items()}
        for block in self.blocks:
            if unseen := block.first_unseen(values):
                raise ValueError(
                    f"A row has {unseen}, which no row of the fit had, so its odds are unknown. "
                    f"Leave such rows out, or fit without {block.name}."
                )
        return stack(self.blocks, values, rows)


def stack(blocks: Iterable[Block], values: Values, rows: int) -> Any:
    parts = [block.matrix(values) for block in blocks]
    return sparse.hstack(parts, format="csr") if parts else sparse.csr_array((rows, 0))


def _block(factors: list[Factor], products: list[Product], values: Values) -> Block:
    name, by_name, names = ":".join(f.name for f in factors), {f.name: f for f in factors}, []
    for _, own in products:
        # The first factor's columns vary fastest, as in R.
        parts = [by_name[factor].column_names(is_cut) for factor, is_cut in reversed(own)]
        _check_width(math.prod(map(len, parts)), name)
        names += [":".join(reversed(each)) for each in itertools.product(*parts)]
    block = Block(name, factors, products, names, np.ones(len(names), bool), np.empty(0, np.intp))
    if len((crossing := block.crossing).factors) < 2:
        return block
    counts = np.bincount(crossing.numbers(values), minlength=math.prod(crossing.shape))
    return block._replace(unseen=np.flatnonzero(counts == 0))


def _check_width(columns: int, owner: str) -> None:
    if columns > _MOST_COLUMNS:
        raise ValueError(
            f"{owner} makes {columns:,} columns, and logit takes {_MOST_COLUMNS:,}. Merge rare "
            "levels, or leave out a column that only names its rows."
        )


def _row_products(left: Any, right: Any) -> Any:
    """Each column of one sparse matrix times each column of another."""
    copies = left[np.repeat(np.arange(left.shape[0]), np.diff(right.indptr))]
    sizes, width = np.diff(copies.indptr), left.shape[1]
    cells = copies.data * np.repeat(right.data, sizes)
    columns = copies.indices + width * np.repeat(right.indices, sizes)
    shape = left.shape[0], width * right.shape[1]
    return sparse.csr_array((cells, columns, copies.indptr[right.indptr]), shape=shape)
