"""What scikit-learn's tuned and fixed threshold classifiers decide by."""

from typing import Any, NamedTuple

from ferrofit._convert.parts import refusal


class Threshold(NamedTuple):
    """A row gets the class at the position `positive` if its answer is at least `least`."""

    #: The fitted classifier that answers.
    inner: Any
    positive: int
    least: float
    #: Whether the answers are those of `decision_function`, and not probabilities.
    by_scores: bool

    @classmethod
    def of(cls, model: Any) -> "Threshold":
        inner = getattr(model, "estimator_", model.estimator)
        by_scores = model.response_method == "decision_function"
        by_scores |= not hasattr(inner, "predict_proba")
        if hasattr(model, "best_threshold_"):
            least, label = model.best_threshold_, model._curve_scorer._get_pos_label()
        else:
            least, label = model.threshold, model.pos_label
            least = (0.0 if by_scores else 0.5) if least == "auto" else least
        classes = inner.classes_.tolist()
        if len(classes) != 2 or (label is not None and label not in classes):
            raise refusal(
                model, f"it needs two classes, its pos_label among them, but has {classes}."
            )
        return cls(inner, 1 if label is None else classes.index(label), float(least), by_scores)
