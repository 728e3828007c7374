"""Knows the ways in which people write dates and times, in files and elsewhere."""

import re
from collections.abc import Iterable

# Each group is named after its `strptime` directive.
_DAY, _MONTH = r"(?P<d>3[01]|[0-2]?\d)", r"(?P<m>3[01]|[0-2]?\d)"
_LONG_YEAR = r"(?P<Y>[12]\d{3})"
_YEAR = rf"(?:{_LONG_YEAR}|(?P<y>\d\d))"
_MONTH_NAME = (
    r"(?:(?P<b>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\.?|(?P<B>january|"
    r"february|march|april|june|july|august|september|october|november|december))"
)
_WEEKDAY = r"(?:(?:(?P<a>mon|tue|wed|thu|fri|sat|sun)|(?P<A>[a-z]{3,6}day)),? )?"
_TIME = (
    r"(?:(?:T|,? {1,8})(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?"
    r"(?: ?(?P<p>[ap]m))?(?: ?(?P<z>Z|[-+]\d\d:?\d\d)| UTC| GMT)?)?"
)
_DATES = [
    re.compile(_WEEKDAY + day + _TIME, re.IGNORECASE)
    for day in [
        rf"{_LONG_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
        rf"{_DAY}/{_MONTH}/{_YEAR}",
        # 1.2.10 is a version, so a short year needs the other two in full.
        rf"(?=\d\d.\d\d.|\S+\d{{4}}){_DAY}[-.]{_MONTH}[-.]{_YEAR}",
        rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}",
        rf"{_MONTH_NAME}[- ]{_DAY}(?:st|nd|rd|th)?,?[- ]{_YEAR}",
        rf"{_LONG_YEAR}-(?P<m>0[1-9]|1[0-2])",
        rf"{_MONTH_NAME}[- ]{_LONG_YEAR}",
    ]
]
# Nobody writes the month first with dots.
EITHER_ORDER = re.compile(r"(?:[a-zA-Z]+,? )?(\d\d?)[-/](\d\d?)[-/]\d\d")
_SHORT_YEAR_FIRST = re.compile(
    rf"(\d\d)([-/.])(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01]){_TIME}", re.IGNORECASE
)
_QUARTER = re.compile(
    r"([12]\d{3})[- ]?Q([1-4])|Q([1-4])[- ]([12]\d{3})", re.IGNORECASE
)
_CLOCK = re.compile(
    r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])m)?", re.IGNORECASE
)


def is_date(cell: str) -> bool:
    if "." not in cell[:3] and _SHORT_YEAR_FIRST.fullmatch(cell):
        return True
    return any(pattern.fullmatch(cell) for pattern in [*_DATES, _QUARTER])


def is_clock(cell: str) -> bool:
    return _CLOCK.fullmatch(cell) is not None


def clock_seconds(cell: str) -> float:
    """Returns the seconds since midnight, or NaN for a cell that is no time."""
    if (match := _CLOCK.fullmatch(cell)) is None:
        return float("nan")
    hours, minutes, seconds, half = match.groups("")
    hour = int(hours) % 12 + 12 * (half in "pP") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".") or 0)


def quarter_as_month(cell: str) -> str:
    """Returns 2020-04 for 2020Q2, and any other cell as it is."""
    if (match := _QUARTER.fullmatch(cell)) is None:
        return cell
    return f"{match[1] or match[4]}-{3 * int(match[2] or match[3]) - 2:02}"


def with_century(cell: str) -> str:
    """Returns 2024-01-31 for 24-01-31, with the century that `strptime` would give."""
    if not _SHORT_YEAR_FIRST.fullmatch(cell):
        return cell
    return ("20" if cell < "69" else "19") + cell


def shows_yearfirst(cells: Iterable[str], dayfirst: bool | None) -> bool | None:
    """Tells whether distinct cells such as 24-01-31 start with the year, or `None`."""
    dates: dict[tuple[int, int, int], str] = {}
    for cell in cells:
        if match := _SHORT_YEAR_FIRST.fullmatch(cell):
            dates[int(match[1]), int(match[3]), int(match[4])] = match[2]
        elif is_date(cell):
            return False
    if dayfirst or all(first == last for first, _, last in dates):
        return False
    firsts, lasts = ({date[i] for date in dates} for i in (0, 2))
    if min(firsts) == 0 or max(firsts) > 31:
        return True
    if dayfirst is False:
        return max(firsts) > 12

    def runs_in_order(*fields: int) -> bool:
        keys = [[date[i] for i in fields] for date in dates]
        return len(keys) >= 10 and sorted(keys) in (keys, keys[::-1])

    as_first = runs_in_order(0, 1, 2)
    as_last = runs_in_order(2, 1, 0) or runs_in_order(2, 0, 1)
    if as_last and not as_first:
        return False
    last_varies_more = len(lasts) > len(firsts)  # As days do, more than years.
    if "-" in dates.values():
        return True if as_first and not as_last and last_varies_more else None
    # With slashes and dots, the year comes last unless the cells speak against it.
    return None if last_varies_more or (as_first and not as_last) else False


def shows_dayfirst(cells: Iterable[str]) -> bool | None:
    """Returns the order of the first date that has only one, as 31/01/2024 does."""
    for cell in cells:
        if (match := EITHER_ORDER.match(cell)) and is_date(cell):
            first, second = (int(number) > 12 for number in match.groups())
            if first != second:
                return first
    return None


def date_format(cell: str, dayfirst: bool) -> str | None:
    """Returns the `strptime` format that a cell is written in, if it is a date."""
    match = next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)
    if match is None:
        return None
    found = [name for name, text in match.groupdict().items() if text]
    renamed = {"H": "I"} if "p" in found else {}
    if not dayfirst and EITHER_ORDER.match(cell):
        renamed |= {"d": "m", "m": "d"}
    for name in sorted(found, key=match.start, reverse=True):
        start, end = match.span(name)
        cell = f"{cell[:start]}%{renamed.get(name, name)}{cell[end:]}"
    return cell


def depends_on_order(cell: str) -> bool:
    match = EITHER_ORDER.match(cell)
    return match is not None and int(match[1]) != int(match[2])
