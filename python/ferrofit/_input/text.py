"""The grammar of one cell of text. docs/input.md states it for users."""

import functools
import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

#: What `pandas.read_csv` takes for a gap, so that a file means the same however it was read.
GAP_WORDS = frozenset(
    {"", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "NULL", "null", "None"}
    | {"NaN", "-NaN", "nan", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
#: Among numbers and times, these are gaps too, in any letter case. Among words they may be meant.
_GAP_MARKS = frozenset({"?", "-", "--", "—", ".", "..", "nat", "n.a.", "\\n"}) | {
    word.casefold() for word in GAP_WORDS
}
TRUTHS = {"true": True, "false": False}

PLAIN_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A
)
CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD")
#: A number with any marks, between an optional currency and an optional unit.
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{CURRENCY.pattern})\s?(?P<late_sign>-?))?"
    r"(?P<digits>[.,]?[0-9][0-9.,]{0,40}(?:[\s'\u2019][0-9]{3}[0-9.,]{0,20}){0,9}(?:[eE][-+]?[0-9]+)?)"
    rf"\s?(?P<after>{CURRENCY.pattern}|[%‰]|°[CF]?|[^\W\d_][^\d\s]{{0,11}})?"
)
#: By the decimal mark. The other one, a space or an apostrophe may set thousands apart.
DIGITS = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:{other}\d\d)*(?:[{other}\s'\u2019]\d{{3}})+)"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
DATE = re.compile(
    r"(?P<day>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\.\d\d?\.\d{4}"
    rf"|\d\d\.\d\d\.\d\d|\d\d?[- ]{_MONTH}[- ](?:\d\d){{1,2}}|{_MONTH}\.?[- ](?:\d\d?,? )?\d{{4}}"
    rf"|\d{{4}}[- ]{_MONTH}|\d{{4}}-\d\d)(?:(?:T|,? )(?P<clock>\d\d?:\d\d.*))?"
)
#: The orders of a date's fields, as `strptime` spells them.
DATE_ORDERS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%b %Y", "%Y %b", "%Y %m"),
)
#: From here on, a year of two digits is as likely to be of the last century.
_FIRST_DOUBTFUL_YEAR = 2040
CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?)?(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
)


class Spelling(NamedTuple):
    """How a column writes its values. Times and durations are read as seconds, times since 1970."""

    kind: Literal["number", "time", "duration"]
    #: A number's decimal mark, or "" if it has no mark but a point. A time's entry of
    #: `DATE_ORDERS`. For a duration, "h:mm" or "h:mm:ss".
    pattern: str = ""
    #: A number's currency or unit. For times that have a zone, "UTC".
    unit: str = ""

    def read(self, text: str) -> float | None:
        """The value of a cell without blanks around it, or None if it is spelt otherwise."""
        if self.kind == "number":
            return _read_number(text, self.pattern, self.unit)
        if self.kind == "time":
            return _read_time(text, self.pattern, bool(self.unit))
        clock = CLOCK.fullmatch(text)
        # "59:30" beside "1:02:03" is minutes and seconds, so the two forms must not mix.
        is_alike = clock and bool(clock["seconds"]) == self.pattern.endswith("ss")
        return _seconds(clock) if clock and is_alike else None

    def example(self) -> str:
        if self.kind == "number":
            digits = {"": "1234.5", ".": "1,234.5", ",": "1.234,5"}[self.pattern]
            return f"{digits} {self.unit}".strip()
        if self.kind == "duration":
            return "12:30" + ":00" * self.pattern.endswith("ss")
        if self.unit:
            return "2024-01-31 12:30+01:00"
        years = f" (for 1969 to {_FIRST_DOUBTFUL_YEAR - 1})" * ("%y" in self.pattern)
        return datetime(2024, 1, 31).strftime(self.pattern.replace(" ", "-")) + years


PLAIN = Spelling("number")
LOCAL_TIME = Spelling("time", DATE_ORDERS[0])
ZONED_TIME = Spelling("time", DATE_ORDERS[0], "UTC")
DURATION = Spelling("duration", "h:mm:ss")


def marks_a_gap(text: str) -> bool:
    """Whether a cell among numbers or times, without blanks around it, stands for no value."""
    return text.casefold() in _GAP_MARKS


def find_amount(text: str) -> re.Match[str] | None:
    # Accounts write a negative amount in brackets.
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    amount = _AMOUNT.fullmatch(text.replace("−", "-"))
    is_number = amount and any(own.fullmatch(amount["digits"]) for own in DIGITS.values())
    return amount if is_number else None


def unit_of(amount: re.Match[str]) -> str:
    return f"{amount['before'] or ''}{amount['after'] or ''}"


def _read_number(text: str, decimal: str, unit: str) -> float | None:
    if decimal != "," and PLAIN_NUMBER.fullmatch(text):
        return float(text)
    amount = find_amount(text)
    if not amount or unit_of(amount) not in (unit, ""):
        return None
    digits = amount["digits"]
    if not DIGITS[decimal or "."].fullmatch(digits) or (not decimal and "," in digits):
        return None
    digits = digits.replace(".", "").replace(",", ".") if decimal == "," else digits
    size = float(re.sub(r"[,\s'\u2019]", "", digits))
    return -size if "-" in (amount["sign"], amount["late_sign"]) else size


def parse_iso(text: str) -> datetime | None:
    try:
        # Without its dash, a plain number could pass for a date.
        return datetime.fromisoformat(text.replace(" UTC", "Z") if text[4:5] == "-" else "")
    except ValueError:
        return None


def _read_time(text: str, order: str, is_zoned: bool) -> float | None:
    if (moment := parse_iso(text)) is None:
        return None if is_zoned else _read_local_time(text, order)
    if (moment.tzinfo is not None) != is_zoned:
        return None
    return (moment if is_zoned else moment.replace(tzinfo=UTC)).timestamp()


def _read_local_time(text: str, order: str) -> float | None:
    date = DATE.fullmatch(text)
    if not date or not (day := parse_day(date["day"], order)):
        return None
    if "%y" in order and day.year >= _FIRST_DOUBTFUL_YEAR:
        return None
    clock = CLOCK.fullmatch(date["clock"] or "0:00")
    return day.timestamp() + _seconds(clock) if clock else None


@functools.lru_cache(maxsize=1 << 14)
def parse_day(text: str, order: str) -> datetime | None:
    fields = [field if field.isdigit() else field[:3] for field in re.findall(r"\w+", text)]
    try:
        return datetime.strptime(" ".join(fields), order).replace(tzinfo=UTC)
    except ValueError:
        return None


def _seconds(clock: re.Match[str]) -> float:
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].upper() == "PM")
    minutes = 60 * (24 * int(clock["days"] or 0) + hours) + int(clock["minutes"])
    return 60 * minutes + float(clock["seconds"] or 0)
