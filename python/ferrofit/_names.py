"""How tables and plots name a model's features."""

from typing import Any

from ferrofit._validation import column_labels


def term_names(model: Any) -> list[str]:
    return [name if isinstance(name, str) else f"x{name}" for name in column_labels(model)]
