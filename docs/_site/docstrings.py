"""Turns NumPy-style docstrings into Markdown, with each type as it was written.

Griffe's own parser reads types as Python: "array-like" becomes a subtraction, the first word in
braces becomes a default, and names that share an entry all get the first one's default.
"""

import re
from typing import Any

import griffe

SECTION = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n+ .*)*)", re.MULTILINE)
EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def as_definition(entry: re.Match[str]) -> str:
    name, kind, description = entry.groups()
    term = f"`{name}` : *{kind}*" if kind else f"`{name}`"
    return f"{term}\n:   {description.strip()}\n" if description else f"{term}\n"


def as_markdown(docstring: str) -> str:
    text, *sections = SECTION.split(docstring)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            text += f"**{title}**\n\n" + EXAMPLE.sub(r"```pycon\n\g<0>\n```", body)
        else:
            text += f"**{title}**\n\n" + ENTRY.sub(as_definition, body)
    return text


class Docstrings(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = as_markdown(obj.docstring.value)

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """Show an estimator's default in place of the name of a private constant."""
        for parameter in func.parameters:
            if func.name == "__init__" and isinstance(parameter.default, griffe.ExprName):
                parameter.default = func.module[parameter.default.name].value
