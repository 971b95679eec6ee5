"""A `WeightedNB` as a reviewer reads it.

| module | job |
|---|---|
| `methods` | what the estimator offers |
| `terms` | the one reader of the stored tables, for all of this, the plots and SQL |
| `wording` | cells and ranges as text, in their columns' own units |
| `lines` | gathers a term's many levels into the few lines of a table |
| `intervals`, `overlaps` | how far off an effect may be; what related columns add to that |
| `table`, `reasons` | the two frames |
"""
