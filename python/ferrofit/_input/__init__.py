"""The one way in: what a user passes becomes columns of numbers, categories or times.

| module | decides |
|---|---|
| `tables` | where the columns of a frame, an array, a list or dicts are, and what they are called |
| `column` | what one column is, and its cells as numbers or as categories |
| `text` | what text spells: a gap, a truth value, a number, a time or a duration |
| `spellings` | which spelling a whole column of text has, if any |
| `zones` | how far a column's clocks are from UTC, and when that changes |
| `special` | which cells are the codes that `special_values` lists |
| `categories` | which known category a cell is, whatever type it arrives in |
| `matrix` | the numbers of a whole table, for the models that take nothing else |
| `keyed` | which column or class each entry of a parameter belongs to |
"""
