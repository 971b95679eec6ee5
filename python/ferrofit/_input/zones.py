"""The time zone of a column, as a table of offsets that needs no database to be read."""

import bisect
import functools
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR = 31_556_952
#: A table reaches so far before the training range and after it, within the years 1900 to 2200.
_BEFORE, _AFTER, _LIMITS = 10 * _YEAR, 50 * _YEAR, (-70 * _YEAR, 230 * _YEAR)
#: No zone changes its clocks and changes them back within so many seconds.
_STRIDE = 14 * 86_400
#: One zone for each common rule of summer time.
_WITH_SUMMER_TIME = (
    *("Europe/London", "Europe/Paris", "Europe/Athens", "Atlantic/Azores", "America/St_Johns"),
    *("America/Halifax", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "America/Anchorage", "America/Mexico_City", "America/Santiago"),
    *("America/Sao_Paulo", "Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
    *("Asia/Jerusalem", "Asia/Tehran", "Africa/Cairo", "Africa/Casablanca"),
)


def as_zone(zone: Any) -> tzinfo:
    """A zone of any library, or its name. pytz's own know no summer time after 2037."""
    name = getattr(zone, "zone", None) or zone
    if isinstance(name, tzinfo):
        return name
    if re.fullmatch(r"[-+][\d:]+", name):
        return datetime.strptime(name, "%z").tzinfo or UTC
    return UTC if name == "UTC" else ZoneInfo(name)


def common_zone(moments: Sequence[datetime]) -> tzinfo:
    """The zone of some times. Text gives only offsets, so a rule that has them all is looked for.

    Times from all over the world have no local time in common, and get their commonest offset.
    """
    zones = [as_zone(own.tzinfo) for own in moments]
    if zones and all(own == zones[0] for own in zones):
        return zones[0]
    known = [(own.timestamp(), own.utcoffset() or timedelta()) for own in moments]
    for zone in map(ZoneInfo, _WITH_SUMMER_TIME if known else ()):
        inside = (own for own in known if _LIMITS[0] <= own[0] <= _LIMITS[1])
        if all(_offset(zone, instant) == offset.total_seconds() for instant, offset in inside):
            return zone
    counts = Counter(sorted(offset for _, offset in known))
    return timezone(max(counts, key=counts.__getitem__, default=timedelta()))


def clock_changes(zone: tzinfo, first: float, last: float) -> Sequence[tuple[float, int]]:
    """Instants around a range, from minus infinity, and the zone's offset in seconds from each."""
    start, end = (
        int(min(max(own, _LIMITS[0]), _LIMITS[1]) // _YEAR) * _YEAR
        for own in (first - _BEFORE, last + _AFTER + _YEAR)
    )
    # The search takes as long as a small fit. dateutil's zones cannot be keys.
    return (_search if isinstance(zone, Hashable) else _search.__wrapped__)(zone, start, end)


@functools.lru_cache(maxsize=64)
def _search(zone: tzinfo, start: int, end: int) -> Sequence[tuple[float, int]]:
    offset = functools.partial(_offset, zone)
    changes = [(float("-inf"), offset(start))]
    instants = () if isinstance(zone, timezone) else range(start, end + _STRIDE, _STRIDE)
    for before, after in itertools.pairwise(instants):
        if offset(after) != changes[-1][1]:
            seconds = range(before, after + 1)
            found = bisect.bisect_left(seconds, True, key=lambda own: offset(own) != changes[-1][1])
            changes.append((float(seconds[found]), offset(after)))
    return changes


def _offset(zone: tzinfo, instant: float) -> int:
    local = (_EPOCH + timedelta(0, instant)).astimezone(zone)
    return int((local.utcoffset() or timedelta()).total_seconds())
