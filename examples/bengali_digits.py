"""The tutorial's last exercise: recognise handwritten Bengali digits.

Usage: python examples/bengali_digits.py data [PICTURE.png]
The folder holds the training and the test archive of CMATERdb 3.1.1; docs/data.md says where to
download them. This needs matplotlib, from the "plot" extra.
"""

import argparse
import time
from pathlib import Path

import ferrofit.plot
import matplotlib.pyplot as plt
import numpy as np
from ferrofit import SVC, BernoulliNB, GaussianNB, LinearSVC, LogisticRegression


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Each image as 1,024 columns in which ink is 1, and its digit."""
    paths = sorted(folder.glob(f"*{part}*.npz"), key=lambda path: "bengali" not in path.name)
    if not paths:
        raise SystemExit(f"{folder} has no .npz file with {part!r} in its name.\n\n{__doc__}")
    with np.load(paths[0]) as archive:
        images, labels = archive["images"], archive["labels"]
    return 1.0 * (images[..., 0] == 0).reshape(len(images), -1), labels


def draw(model: LogisticRegression, path: str) -> None:
    figure, axes = plt.subplots(2, 5, figsize=(14, 4.6), layout="constrained")
    for digit, ax in zip(model.classes_, axes.flat, strict=True):
        ferrofit.plot.weights_image(model, label=digit, ax=ax)
    figure.suptitle("Ink on red speaks for a digit, and ink on blue against it")
    figure.savefig(path)
    plt.close(figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("picture", nargs="?", default="bengali_digits.png")
    options = parser.parse_args()
    (X, y), (X_test, y_test) = read(options.folder, "train"), read(options.folder, "test")

    logistic = LogisticRegression()
    print(f"{'model':20}{'right':>6}{'accuracy':>10}{'fit':>12}{'predict':>12}")
    for model in (GaussianNB(), BernoulliNB(), logistic, SVC(), LinearSVC()):
        start = time.perf_counter()
        model.fit(X, y)
        fitted = time.perf_counter()
        right = np.sum(model.predict(X_test) == y_test)
        times = f"{1e3 * (fitted - start):9.1f} ms{1e3 * (time.perf_counter() - fitted):9.1f} ms"
        print(f"{type(model).__name__:20}{right:6}{right / len(y_test):10.3f}{times}")
    draw(logistic, options.picture)
    print(f"\nDrew logistic regression's weights for each digit in {options.picture}")


if __name__ == "__main__":
    main()
