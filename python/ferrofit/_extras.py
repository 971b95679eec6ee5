"""The message for an optional dependency that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a missing module into one line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        missing = error.name or f"a dependency of the {extra} extra"
        raise ImportError(
            f'{missing} is not installed; in the ferrofit checkout, run: pip install ".[{extra}]"'
        ) from None
