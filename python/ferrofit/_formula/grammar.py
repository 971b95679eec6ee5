"""What formulaic reads in a formula: its terms, and how each expression uses the columns."""

import ast
import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term
from formulaic.utils.code import sanitize_variable_names

from ferrofit._formula.dialect import Code, DottedNames, check_syntax

#: A column stands "alone" as a factor, in "C", in "C" beside "quoted" levels, is "compared" with
#: text, has a text's or a time's "accessor", is in an expression that has "dates", or in any
#: other "expression".
Use = Literal["alone", "C", "quoted", "compared", "accessor", "dates", "expression"]
_GAP_FUNCTIONS = {"fillna", "ffill", "bfill", "isna", "isnull", "notna", "notnull", "isnan"}
_GAP_FUNCTIONS |= {"nan_to_num", "combine_first", "interpolate"}
#: formulaic takes this for a column's name.
_PART_OF_A_DATE = re.compile(r"\w+\.dt\.\w+")
#: formulaic takes a column that is named "1" for the intercept, and so would leave it out.
_COLUMN_ONE = "Q('1')"


class Expression(NamedTuple):
    text: str
    #: The Python that gives its values, or None if the text is a column's name.
    code: str | None
    uses: dict[str, set[Use]]
    #: The functions and constants that it names.
    others: frozenset[str]


class Product(NamedTuple):
    """Some of a term's columns."""

    scale: float
    #: Each expression, and whether it leaves out a baseline.
    factors: list[tuple[str, bool]]


class Parsed(NamedTuple):
    response: Expression
    predictors: dict[str, Expression]
    terms: list[Term]

    def uses(self) -> dict[str, set[Use]]:
        found: dict[str, set[Use]] = defaultdict(set)
        for expression in (self.response, *self.predictors.values()):
            for column, uses in expression.uses.items():
                found[column] |= uses
        return found

    def products(self, spanning: Collection[str]) -> Iterator[tuple[list[str], list[Product]]]:
        """Each term's expressions, and its coding, given those whose columns add up to one."""
        stand_ins = {
            text: pd.Categorical([0, 1]) if text in spanning else [0.0, 1.0]
            for text in self.predictors
        }
        terms = [Term(map(_as_name, term.factors)) for term in self.terms]
        frame = pd.DataFrame(stand_ins, index=range(2))
        matrix = SimpleFormula(terms, _ordering="none").get_model_matrix(frame, output="numpy")
        for term, parts, _ in matrix.model_spec.structure:
            yield (
                [factor.expr for factor in term.factors if factor.expr in self.predictors],
                [
                    Product(part.scale, [(own.factor.expr, own.reduced) for own in part.factors])
                    for part in parts
                ],
            )


def parse(formula: str, columns: list[str], reserved: Collection[str], known: Any) -> Parsed:
    """A "." stands for the `columns` that are not `reserved`. Other names must be `known`."""
    free = [_COLUMN_ONE if name == "1" else name for name in columns if name not in reserved]
    try:
        parsed: Any = Formula(
            formula.replace("`1`", _COLUMN_ONE),
            _context={"__formulaic_variables_available__": free},
        )
    except FormulaicError as error:
        raise ValueError(f"The formula cannot be read: {error}") from error
    except SyntaxError as error:
        raise ValueError(
            f"The formula cannot be read: {error.msg}. What is in a call must be Python, so write "
            "a column that is named like one of its keywords as Q('class')."
        ) from error
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    left, right = (list(side) if isinstance(side, SimpleFormula) else [] for side in sides)
    if len(left) != 1 or len(left[0].factors) != 1 or not left[0].degree or not right:
        raise ValueError(
            f"The formula must be one response, '~' and some terms, as in 'bad ~ income + job', "
            f"but it is {formula!r}."
        )
    [response] = _expressions(left, columns, known).values()
    predictors = _expressions(right, columns, known)
    if response.text in predictors:
        raise ValueError(f"{response.text!r} is on both sides of the formula. Take it off one.")
    return Parsed(response, predictors, right)


def absent_column(name: str, columns: Iterable[str]) -> ValueError:
    folded = {str(column).casefold(): column for column in columns}
    near = difflib.get_close_matches(name.casefold(), folded, 1)
    cure = f"Did you mean {folded[near[0]]!r}? " if near else ""
    return ValueError(
        f"The data has no column {name!r}. {cure}In a formula, a name with spaces or marks goes "
        "between backticks, and any function or constant of your own in context=."
    )


def outside_the_frame(name: str) -> ValueError:
    return ValueError(
        f"context= holds only functions and constants, but {name!r} is used as a column. Add it "
        "to the data, so that it keeps to its rows."
    )


def _as_name(factor: Factor) -> Factor:
    return (
        factor
        if factor.eval_method.value == "literal"
        else Factor(factor.expr, eval_method="lookup")
    )


def _expressions(terms: list[Term], columns: list[str], known: Any) -> dict[str, Expression]:
    factors = (factor for term in terms for factor in term.factors)
    return {
        factor.expr: _expression(factor, columns, known)
        for factor in factors
        if factor.eval_method.value != "literal"
    }


def _expression(factor: Factor, columns: list[str], known: Mapping[str, Any]) -> Expression:
    text = factor.expr
    if factor.eval_method.value == "lookup":
        if text in columns:
            return Expression(text, None, {text: {"alone"}}, frozenset())
        if pd.api.types.is_list_like(known.get(text)):
            raise outside_the_frame(text)
        if text != _COLUMN_ONE and not _PART_OF_A_DATE.fullmatch(text):
            raise absent_column(text, columns)
    aliases: dict[str, str] = {}
    tree = ast.parse(sanitize_variable_names(text, dict.fromkeys(columns), aliases))
    check_syntax(text, tree)
    tree = DottedNames(columns).visit(tree)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    uses: dict[str, set[Use]] = defaultdict(set)
    others, has_dates = set(), any(getattr(node, "attr", None) == "dt" for node in parents)
    for node, parent in parents.items():
        match node:
            case ast.Attribute(attr=name) if name in _GAP_FUNCTIONS:
                raise ValueError(
                    f"{text} uses {name}, but rows with gaps are left out before the "
                    "formula sees them. Fill or flag the gaps in the frame."
                )
            case ast.Name(id=name) if getattr(parent, "func", None) is node:
                if name not in known:
                    raise ValueError(
                        f"{text} calls {name}, which is unknown. Write NumPy's functions as in "
                        "np.sqrt(x), and a factor as C(x), and pass your own in context=."
                    )
                others.add(name)
            case ast.Name(id=name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                if (name := aliases.get(name, name)) in columns:
                    use = _use(node, parent, parents.get(parent))
                    uses[name].add("dates" if use == "expression" and has_dates else use)
                elif name in known:
                    others.add(name)
                else:
                    raise absent_column(name, columns)
    if not uses:
        raise ValueError(f"{text} uses no column of the data. Add its values as a column.")
    return Expression(text, ast.unparse(Code(aliases).visit(tree)), dict(uses), frozenset(others))


def _use(node: ast.AST, parent: ast.AST, grandparent: ast.AST | None) -> Use:
    match parent:
        case ast.Call(ast.Name("C"), [first, *rest], keywords) if first is node:
            return "quoted" if _have_text([*rest, *keywords]) else "C"
        case ast.Attribute(attr="str" | "dt"):
            return "accessor"
        case ast.Compare(left, _, rest) if any(map(_is_text, [left, *rest])):
            return "compared"
        case ast.Attribute(attr="isin" | "eq" | "ne" | "between"):
            if _have_text(getattr(grandparent, "args", [])):
                return "compared"
        case ast.Attribute(attr="map" | "replace"):
            tables = getattr(grandparent, "args", [])[:1]
            if _have_text([key for own in tables for key in getattr(own, "keys", [own]) if key]):
                return "compared"
    return "expression"


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _have_text(trees: Iterable[ast.AST]) -> bool:
    return any(_is_text(node) for tree in trees for node in ast.walk(tree))
