"""Works out the `strptime` pattern that one written time follows. Polars does the parsing."""

import re

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NAMES = {
    spelling: code
    for names, code in ((_MONTHS, "%B"), (_WEEKDAYS, "%A"))
    for name in names.split()
    for spelling in (name, name[:3])
}
# Other zones' abbreviations are left out, since several zones share each.
_FILLERS = {"t", "z", "utc", "gmt", "at", "of", "st", "nd", "rd", "th", "年", "月", "日"}

_TIME_OF_DAY = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<seconds>:\d\d(?:\.(?P<fraction>\d+))?)?(?P<half> ?[ap]m\b)?"
    r"(?:(?P<before_offset> ?(?:UTC|GMT)?)[+-]\d\d(?::?\d\d)?(?!\d))?",
    re.IGNORECASE | re.ASCII,
)
_BASIC_ISO = re.compile(r"\d{8}T\d{6}(?:(Z)|([+-]\d{4}))?")
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+")


def pattern_of(text: str, order: str | None) -> str | None:
    """The pattern of a time. `order` is needed only where the text itself does not show it.

    >>> pattern_of("31 Jan 2024, 9:30 pm", None), pattern_of("01/02/24", "month-first")
    ('%d %B %Y, %I:%M %p', '%m/%d/%y')
    """
    if len(text) > 60 or "%" in text or "\0" in text:
        return None
    if basic := _BASIC_ISO.fullmatch(text):
        return "%Y%m%dT%H%M%S" + (basic[1] or ("%#z" if basic[2] else ""))
    time = _TIME_OF_DAY.search(text)
    day = text.replace(time[0], "\0", 1) if time else text
    tokens = _TOKEN.findall(day)
    words = [token.lower() for token in tokens if not token[0].isdigit()]
    if not all(word in _NAMES or word in _FILLERS for word in words):
        return None
    widths = [len(token) for token in tokens if token[0].isdigit()]
    fields = _fields(widths, any(_NAMES.get(word) == "%B" for word in words), order)
    if fields is None:
        return None
    codes = iter(fields.split())
    pattern = _TOKEN.sub(
        lambda token: (
            next(codes) if token[0][0].isdigit() else _NAMES.get(token[0].lower(), token[0])
        ),
        day,
    )
    return pattern.replace("\0", _time_pattern(time)) if time else pattern


def is_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(text.strip().removesuffix("Z")))


def _fields(widths: list[int], month_is_named: bool, order: str | None) -> str | None:
    """What the numbers of a date are, given how many digits each has."""
    shape = "".join("Y" if width == 4 else "n" if width <= 2 else "?" for width in widths)
    if month_is_named:
        return {"nY": "%d %Y", "Yn": "%Y %d", "nn": "%d %y", "Y": "%Y"}.get(shape)
    if widths == [8]:
        return "%Y%m%d"
    if shape in ("Ynn", "Yn", "nY"):
        return {"Ynn": "%Y %m %d", "Yn": "%Y %m", "nY": "%m %Y"}[shape]
    if order == YEAR_FIRST:
        return "%y %m %d" if shape == "nnn" else None
    if order and shape in ("nnY", "nnn"):
        return ("%d %m" if order == DAY_FIRST else "%m %d") + (" %Y" if "Y" in shape else " %y")
    return None


def _time_pattern(time: re.Match[str]) -> str:
    pattern = ("%I:%M" if time["half"] else "%H:%M") + (":%S" if time["seconds"] else "")
    if digits := len(time["fraction"] or ""):
        pattern += f"%.{digits}f" if digits in (3, 6, 9) else "%.f"  # fixed widths parse faster
    if time["half"]:
        pattern += " %p" if time["half"][0] == " " else "%p"
    return pattern if time["before_offset"] is None else f"{pattern}{time['before_offset']}%#z"
