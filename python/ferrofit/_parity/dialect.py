"""What the user says about how a file is written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """None stands for an option that was not given."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int = 0
    quote: str | None = None
    no_header: bool = False
    format: str | None = None

    def __post_init__(self) -> None:
        if self.skip_rows < 0:
            raise ValueError(f"--skip-rows must not be negative, but it is {self.skip_rows}.")
