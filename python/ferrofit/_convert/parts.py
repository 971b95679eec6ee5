"""An estimator taken apart, on its way from one library to the other."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Parts:
    """Each family of models edits these in place, from its source's spelling to its target's."""

    #: The class to build.
    target: Any
    params: dict[str, Any]
    #: Copies of the fitted attributes. An ensemble's unfitted template has none.
    state: dict[str, Any]
    #: Settings that shaped the fit, and that the target could not repeat.
    lost: list[str] = field(default_factory=list)
    #: Ways in which the target's answers differ by more than rounding.
    caveats: list[str] = field(default_factory=list)

    @property
    def defaults(self) -> dict[str, Any]:
        """The target's parameters, which tell one release of scikit-learn from another."""
        return dict(self.target().get_params())

    def leave_out(self, *names: str) -> None:
        for name in names:
            self.params.pop(name, None)


def refusal(model: Any, reason: str) -> ValueError:
    return ValueError(f"This {type(model).__name__} cannot be converted: {reason}")
