"""Where Python would read an expression otherwise than R does, gives R's meaning, or refuses."""

import ast
from collections.abc import Collection
from typing import Any

#: The name by which an expression's code calls `as_number`.
AS_NUMBER = "_as_number"
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


def as_number(operand: Any) -> Any:
    """NumPy takes the sum of two flags for their "or", and pandas their negative for "not"."""
    return operand * 1.0 if getattr(getattr(operand, "dtype", None), "kind", "") == "b" else operand


def check_syntax(text: str, tree: ast.AST) -> None:
    for node in ast.walk(tree):
        if cure := _objection(node):
            raise ValueError(f"{text} cannot be read: {cure}.")


def _objection(node: ast.AST) -> str | None:
    match node:
        case ast.BinOp(op=ast.BitXor()):
            return "^ is no power in Python. Write x ** 2, or a != b for flags that differ"
        case ast.Compare(left, _, rest) if len(rest) > 1 or any(map(_is_logical, [left, *rest])):
            return "each comparison needs its own brackets, as in I((x > 0) & (x < 9))"
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return "columns take &, | and ~ for and, or and not, as in I((x > 0) & ~flag)"
        case ast.Lambda() | ast.comprehension():
            return "it defines names of its own. Write a function, and pass it in context="
    return None


def _is_logical(node: ast.AST) -> bool:
    """Python reads `x > 0 & flag` as `x > (0 & flag)`."""
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


class DottedNames(ast.NodeTransformer):
    """Takes `Sepal.Length` for one name, if a column has it."""

    def __init__(self, columns: Collection[str]) -> None:
        self._columns = columns

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = ast.unparse(node)
        return ast.Name(name) if name in self._columns else self.generic_visit(node)


class Code(ast.NodeTransformer):
    """Makes flags count as 0 and 1 in arithmetic, and puts awkward names back in backticks."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self._aliases = aliases

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name = self._aliases.get(node.id, node.id)
        return ast.Name(name if name.isidentifier() else f"`{name}`")

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if not isinstance(node.op, _ARITHMETIC):
            return self.generic_visit(node)
        return ast.BinOp(self._number(node.left), node.op, self._number(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Invert):
            return self.generic_visit(node)
        return ast.UnaryOp(node.op, self._number(node.operand))

    def _number(self, operand: ast.expr) -> ast.expr:
        visited: ast.expr = self.visit(operand)
        # A sum is a number already, and Python limits how deep brackets may go.
        is_number = isinstance(operand, ast.BinOp) and isinstance(operand.op, _ARITHMETIC)
        return visited if is_number else ast.Call(ast.Name(AS_NUMBER), [visited], [])
