"""The objects of scikit-learn's that a `OneVsRestClassifier` holds, as plain data."""

from typing import Any

from sklearn.multiclass import _ConstantPredictor
from sklearn.preprocessing import LabelBinarizer

#: By its name in a file: each one's class, its parameters, and the attributes that it may have.
_PARTS: dict[str, tuple[type, dict[str, Any], tuple[str, ...]]] = {
    "binarizer": (
        LabelBinarizer,
        {"sparse_output": True},
        ("classes_", "y_type_", "sparse_input_"),
    ),
    "constant": (_ConstantPredictor, {}, ("y_", "n_features_in_", "feature_names_in_")),
}


def take_apart(value: Any) -> list[Any] | None:
    """The name and the attributes of a part. None if `value` is no part."""
    for name, (kind, _, attributes) in _PARTS.items():
        if type(value) is kind:
            return [name, {own: getattr(value, own) for own in attributes if hasattr(value, own)}]
    return None


def put_together(name: str, state: dict[str, Any]) -> Any:
    kind, params, attributes = _PARTS[name]
    if unknown := state.keys() - attributes:
        raise ValueError(f"{sorted(unknown)} are not fitted attributes")
    part = kind(**params)
    vars(part).update(state)
    return part
