"""A fitted model as one SQL query.

| module | job |
|---|---|
| `export` | `to_sql`: unwraps the model, and turns its scores into probabilities and a decision |
| `linear`, `weighted` | each family's terms |
| `cells` | reads a cell as a number, a time or a category |
| `program` | orders a row's values into steps that stay within the engines' limits |
| `dialects` | all that the engines spell differently |
"""
