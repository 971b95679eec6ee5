"""The usual comparison of text classifiers, on the SMS Spam Collection.

Usage: python examples/sms_spam.py data/sms.tsv
The file has a label and a message on each line. docs/data.md says where to download it.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
from ferrofit import BernoulliNB, ComplementNB, LinearSVC, LogisticRegression, MultinomialNB
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import confusion_matrix

TRAINING_ROWS = 4000


def read(path: Path) -> tuple[list[str], np.ndarray]:
    with path.open(encoding="utf-8", newline="") as file:
        # Messages hold stray quotation marks, and some copies of the file have a header.
        rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        labelled = [row for row in rows if row[:1] in (["ham"], ["spam"])]
    return [row[1] for row in labelled], np.array([row[0] for row in labelled])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    try:
        messages, labels = read(parser.parse_args().file)
    except OSError as error:
        parser.error(f"{error}; docs/data.md says where to download the file")
    if len(labels) <= TRAINING_ROWS:
        parser.error(f"the file has {len(labels)} messages, and the collection has 5,574")
    y, y_test = labels[:TRAINING_ROWS], labels[TRAINING_ROWS:]

    print(f"{'features':10}{'model':26}{'TP/TN/FP/FN':>16}{'accuracy':>10}{'fit':>11}")
    for name, vectoriser, models in [
        ("counts", CountVectorizer(), [MultinomialNB(), ComplementNB(), BernoulliNB()]),
        ("tf-idf", TfidfVectorizer(), [LinearSVC(), LinearSVC(loss="hinge"), LogisticRegression()]),
    ]:
        X = vectoriser.fit_transform(messages[:TRAINING_ROWS])
        X_test = vectoriser.transform(messages[TRAINING_ROWS:])
        for model in models:
            start = time.perf_counter()
            model.fit(X, y)
            milliseconds = 1e3 * (time.perf_counter() - start)
            (tn, fp), (fn, tp) = confusion_matrix(y_test, model.predict(X_test))
            counts, accuracy = f"{tp}/{tn}/{fp}/{fn}", (tp + tn) / len(y_test)
            print(f"{name:10}{model!r:26}{counts:>16}{accuracy:10.4f}{milliseconds:8.1f} ms")


if __name__ == "__main__":
    main()
