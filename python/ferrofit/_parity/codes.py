"""Tells a column of codes, some of which are plain digits, from numbers with faulty cells."""

from typing import Any

import pandas as pd

_PREFIXES = (
    "usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|brl|mxn|rub|zar|rs|rp|kr|fr|"
    "ca|circa|about|approx|over|under"
)
_AMOUNT = r"[-+]?\d[\d.,]*"
#: A number with a currency, a hedge or a unit, or with a letter typed for 0 or 1.
_FAULTY_NUMBER = (
    rf"(?i:{_PREFIXES})\.?\s?{_AMOUNT}|[A-Z]*[$€£¥]\s?{_AMOUNT}"
    rf"|{_AMOUNT}(?:\s+\D+\d?|[a-zµ°]\D+|[gkmsKM]|[kKMGT][BW]|(?i:{_PREFIXES}))|[\d.OoIl]+"
)
_CODE = r"(?=.*\d).*[^\W\d].*|\d+(?:[-/]\d+)+"
#: No slip of a finger gives `PC 17599` or `C536379`.
_CLEAR_CODE = r"[A-Z][A-Z\d./ -]*\d{3}"
#: The last of a few counts, such as `3+`, `5more` or `many`.
_OPEN_END = r"\d+\s?(?:\+|(?:or )?more)|[^\W\d]+"


def are_codes(numbers: "pd.Series[Any]", others: "pd.Series[Any]") -> bool:
    """Judge a column by its cells that read as numbers, and by the text of the others."""
    if (numbers < 0).any():
        return False
    codes = others[others.str.fullmatch(_CODE) & ~others.str.fullmatch(_FAULTY_NUMBER)]
    is_whole = bool((numbers % 1 == 0).all())
    a_few = max(3, (len(numbers) + len(others)) / 20)
    if len(codes) > len(others) / 2:
        if is_whole and (len(codes) > a_few or codes.str.fullmatch(_CLEAR_CODE).sum() > 1):
            return True
        if codes.str.match("[A-Z]").sum() > a_few:
            return True
    is_scale = is_whole and numbers.nunique() + others.nunique() <= 10
    is_common = bool(others.value_counts().min() > a_few)
    return is_scale and is_common and bool(others.str.fullmatch(_OPEN_END).all())
