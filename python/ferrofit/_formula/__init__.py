"""`logit`: from a formula and a raw frame to a summary. All but `logit.py` need the extra.

| module | job |
|---|---|
| `grammar` | a formula's terms, as formulaic reads them, and how each uses the columns |
| `dialect` | R's meaning for an expression that Python would read otherwise |
| `cells` | a frame's columns as numbers, and back as the series that expressions take |
| `factors` | each expression's values, as numbers or as levels |
| `table` | the rows that take part, and their classes |
| `design` | the model's matrix, and what its cells lack |
| `defects` | separation and collinearity, told in levels and terms |
| `changes` | what a change in one column does to that matrix |
| `fitting`, `summary` | the fit, and its result |
"""
