"""The months of a column of dates."""

import datetime
import functools
import re
from collections.abc import Sequence
from typing import Any

from jaxsent.data.tables.table import written
from jaxsent.errors import UserError

_NUMERIC = re.compile(r"(\d{1,2}) ?[-/. ] ?(\d{1,2}),? ?[-/. ] ?(\d{4}|\d{2})(?!\d)")
_EPOCH = re.compile(r"(\d{9,10})(\d{3}|\.\d+)?")
# A spreadsheet's count of days, from 1982 to 2064.
_SERIAL, _DAY_ZERO = re.compile(r"([3-5]\d{4})([.,]\d+)?"), datetime.date(1899, 12, 30)
_PARTIAL = datetime.datetime(1904, 1, 1), datetime.datetime(1908, 3, 3)


def months(name: str, cells: Sequence[Any], order: str | None = None) -> list[str | None]:
    """Each date as "2024-03", or None. `order` is "dmy" or "mdy", for such dates as 01/02/2024."""
    texts = [written(cell).strip() for cell in cells]
    numeric = list(filter(None, map(_NUMERIC.match, set(texts))))
    if not order:
        day_first, month_first = (any(int(own[n]) > 12 for own in numeric) for n in (1, 2))
        unclear = min((own[0] for own in numeric if int(own[1]) != int(own[2])), default=None)
        if unclear and day_first == month_first:
            raise UserError(
                f"{name} has dates such as {unclear}, and does not show whether the day or the "
                "month comes first. Give --dates dmy or --dates mdy."
            )
        order = "dmy" if day_first else "mdy"
    found = [*map(functools.cache(functools.partial(_month, order == "dmy")), texts)]
    unread = [text for text, month in zip(texts, found, strict=True) if text and not month]
    if not any(found) or 2 * len(unread) > sum(map(bool, texts)):
        raise UserError(
            f"{name} does not hold dates: it has {[*unread, ''][0][:40]!r}. "
            "Write them as 2024-03-31."
        )
    return found


def _month(day_first: bool, text: str) -> str | None:
    from dateutil import parser

    try:
        if epoch := _EPOCH.fullmatch(text):
            return f"{datetime.datetime.fromtimestamp(int(epoch[1]), datetime.UTC):%Y-%m}"
        if serial := _SERIAL.fullmatch(text):
            return f"{_DAY_ZERO + datetime.timedelta(int(serial[1])):%Y-%m}"
        if text.replace(".", "", 1).isdecimal() and len(text) != 8:
            return None
        # The parser would also swap the month and day of 2024-03-04, and fill in what is missing.
        numeric = _NUMERIC.match(text)
        if numeric and int(numeric[1 + day_first]) > 12:
            return None
        options: dict[str, Any] = {"dayfirst": day_first and bool(numeric), "ignoretz": True}
        found = {f"{parser.parse(text[:100], default=own, **options):%Y-%m}" for own in _PARTIAL}
    except (ValueError, OverflowError):
        return None
    return found.pop() if len(found) == 1 else None
