"""Rust's findings of collinearity and separation, told in the names of the columns."""

from collections.abc import Sequence


def name_defect(error: ValueError, names: Sequence[str], n_classes: int) -> None:
    """If `error` is such a finding, put its message in those words."""
    if groups := vars(error).pop("collinear", None):
        error.args = (_collinearity([[repr(names[j]) for j in group] for group in groups]),)
    elif columns := vars(error).pop("separating", None):
        error.args = (_separation([repr(names[j]) for j in columns], n_classes),)


def collinear_columns(groups: list[list[str]]) -> str:
    causes = [
        f"{first} is {'a linear combination of ' + ', '.join(others) if others else 'constant'}"
        for first, *others in groups
    ]
    return f"Columns are collinear: {'; '.join(causes)}, so the coefficients cannot be told apart."


def _collinearity(groups: list[list[str]]) -> str:
    return (
        f"{collinear_columns(groups)} Drop {', '.join(group[0] for group in groups)}, and fit "
        "again. For the dummies of a category, use OneHotEncoder(drop='first')."
    )


def _separation(columns: list[str], n_classes: int) -> str:
    scope = "" if n_classes == 2 else " two classes at a time"
    return (
        f"The classes are separated by {', '.join(columns)}, so no finite maximum-likelihood "
        f"estimate exists. Fit{scope} with firth=True, which gives finite ones, or drop or merge "
        "the separating columns."
    )
