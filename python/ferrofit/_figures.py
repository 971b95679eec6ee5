"""What every drawing needs."""

from typing import Any

from ferrofit._extras import needs_extra

with needs_extra("plot"):
    from matplotlib import pyplot
    from matplotlib.axes import Axes


def literal(text: Any) -> str:
    """Text that matplotlib draws as it is, and does not read as mathematics."""
    return str(text).replace("$", r"\$")


def shortened(value: Any, most: int) -> str:
    """A value on one line of at most `most` characters. Both ends stay, to tell it from others."""
    text = " ".join(str(value).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def one_axes(ax: Axes | None, height: float = 4.0, width: float = 6.4) -> Axes:
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def add_legend(ax: Axes, handles: list[Any], labels: list[Any], **options: Any) -> None:
    """A legend that also keeps labels beginning with an underscore."""
    legend = ax.legend(handles, ["?"] * len(labels), **options)
    for entry, label in zip(legend.get_texts(), labels, strict=True):
        entry.set_text(literal(label))


def label_rows(ax: Axes, names: list[str], baseline: float = 0.0) -> None:
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.axvline(baseline, color="0.4", linewidth=0.8)


def require(model: Any, kind: type | tuple[type, ...], description: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"This plot needs {description} from ferrofit, not {type(model).__name__}.")
    getattr(model, "_check_fitted", bool)()
