"""A small table for the parity tests."""

import numpy as np
import pandas as pd
from helpers import blobs

X, Y = blobs(60, 2, 2, spread=2)
FRAME = pd.DataFrame(X, columns=["größe", "net weight"]).assign(Kind=np.array(["No", "Yes"])[Y])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, FIRST, *REST = CLEAN.splitlines(keepends=True)
