"""What SVC's probability="consistent" costs in held-out log loss, as classes grow imbalanced."""

import numpy as np
from ferrofit import SVC
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss


def main() -> None:
    print("| class shares | Platt | consistent | rows where Platt contradicts `predict` |")
    print("|---|--:|--:|--:|")
    for shares in ([0.5, 0.5], [0.9, 0.1], [0.98, 0.02], [0.8, 0.15, 0.05]):
        results = []
        for seed in range(5):
            X, y = make_classification(
                12_000,
                10,
                n_informative=5,
                n_classes=len(shares),
                weights=shares,
                random_state=seed,
            )
            platt, consistent = (
                SVC(probability=kind, random_state=0).fit(X[:4000], y[:4000])
                for kind in (True, "consistent")
            )
            X, y = X[4000:], y[4000:]
            losses = [log_loss(y, model.predict_proba(X)) for model in (platt, consistent)]
            results.append([*losses, np.mean(platt.predict_proba(X).argmax(1) != platt.predict(X))])
        print("| {} | {:.4f} | {:.4f} | {:.1%} |".format(shares, *np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
