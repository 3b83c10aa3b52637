"""Reads dates and times as people and programs spell them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import get_args

from dateutil import parser

from judgewatch_ingest.files.cells import NO_VALUE, plain
from judgewatch_ingest.files.findings import CellError, Findings, shown
from judgewatch_ingest.files.options import DateOrder

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_SHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d+)?(?:E\+?\d\d?)?")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})(?!\d)\.?[,T ]*(.*)")
# dateutil reads GMT+2 as two hours behind, and stops at a zone's name after the offset.
_AROUND_OFFSET = re.compile(
    r"(?:UTC|GMT) ?(?=[+-]\d)|(?<=[+-]\d\d):?(\d\d)(?: \(?[A-Z ]+\)?|\[.+\])$"
)
_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d/%m/%Y", "%d/%m/%y"),
    "mdy": ("%m/%d/%Y", "%m/%d/%y"),
    "ymd": ("%Y/%m/%d", "%y/%m/%d"),
}
_HAS_ORDER = re.compile(r"^\d{4}|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC")
_LONGEST = 80


class TimeReader:
    """03/04/2026 is read in the one order that fits all the file's dates, or not at all."""

    def __init__(
        self,
        zone: tzinfo,
        order: DateOrder | None,
        all_cells: Callable[[], Iterable[object]],
        findings: Findings,
    ) -> None:
        self._zone, self._stated = zone, order
        self._all_cells, self._findings = all_cells, findings

    def __call__(self, cell: object) -> int | None:
        """Microseconds since the epoch."""
        try:
            if (moment := self._moment(cell)) is None:
                return None
            if moment.tzinfo is None:
                moment = self._in_zone(moment)
            return (moment.astimezone(UTC) - EPOCH) // MICROSECOND
        except (ValueError, OverflowError, ArithmeticError):
            raise CellError(
                f"{shown(cell)} is not a date and time that can be read",
                "Write it as 2026-03-09T06:30:00+00:00, with an offset and not a zone's name.",
            ) from None

    def _in_zone(self, naive: datetime) -> datetime:
        self._findings.note(f"Times without an offset were read in {self._zone}.")
        moment = naive.replace(tzinfo=self._zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            self._findings.note(
                "Some times fall in an hour that a clock change repeats or skips. They were read"
                " by the clock before the change; give them an offset to be exact."
            )
        return moment

    def _moment(self, cell: object) -> datetime | None:
        if isinstance(cell, datetime):
            return cell
        if isinstance(cell, date):
            return datetime.combine(cell, time())
        text = plain(cell)
        if text[4:5] == "-":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if (text := _tidy(text)).lower() in NO_VALUE:
            return None
        if len(text) > _LONGEST:
            raise ValueError(text)
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        if parts := _NUMERIC_DATE.fullmatch(text):
            # dateutil would swap a day and a month that do not fit the order that it is given.
            day = self._day(_days("/".join(parts.group(1, 3, 4))), cell)
            text = f"{day} {parts[5] if ':' in parts[5] else parts[5].replace('.', ':', 2)}"
        return _parsed(_AROUND_OFFSET.sub(r"\1", text))

    def _day(self, readings: dict[DateOrder, date], cell: object) -> date:
        days = set(readings.values())
        is_iso = list(readings) == ["ymd"]
        if not days or (self._stated and self._stated not in readings and not is_iso):
            raise ValueError(cell)
        if len(days) == 1:
            return days.pop()
        orders = [self._stated] if self._stated else self._fitting_orders
        days = {readings[order] for order in orders if order in readings}
        if len(days) == 1:
            if not self._stated and len(orders) == 1:
                how = _ORDER_NAMES[orders[0]]
                self._findings.note(f"Dates were read {how}, the one order that fits them all.")
            return days.pop()
        raise CellError(
            f"{shown(cell)} could be "
            + " or ".join(dict.fromkeys(f"{day.day} {day:%B %Y}" for day in readings.values())),
            "Pass " + " or ".join(f"--date-order {order}" for order in readings) + ".",
            "date_order",
            tuple(readings),
        )

    @cached_property
    def _fitting_orders(self) -> list[DateOrder]:
        orders: list[DateOrder] = list(get_args(DateOrder))
        for cell in self._all_cells():
            parts = _NUMERIC_DATE.fullmatch(_tidy(cell)) if isinstance(cell, str) else None
            if parts and len(parts[1]) < 4 and (readings := _days("/".join(parts.group(1, 3, 4)))):
                orders = [order for order in orders if order in readings]
        return orders


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).upper().replace(".M.", "M").replace("(UTC)", "UTC")
    return " ".join(text.translate(str.maketrans("年月日−", "-- -")).split())


@lru_cache(maxsize=4096)
def _days(text: str) -> dict[DateOrder, date]:
    days = {}
    for order, formats in _FORMATS.items():
        for form in formats:
            with suppress(ValueError):
                days[order] = datetime.strptime(text, form).date()  # noqa: DTZ007
    # A year of two digits stands first only in 26/03/09, and no judge ruled before 2020.
    if "/" in text[:4] and not re.fullmatch(r"[2-9]\d/\d\d/\d\d", text):
        days.pop("ymd", None)
    return days


def _parsed(text: str) -> datetime:
    """dateutil fills in a missing year or day and drops a zone's name; both are refused here."""

    def refuse_names(name: str | None, offset: int | None) -> tzinfo | None:
        if name not in (None, "UTC", "GMT"):
            raise ValueError(name)
        return None if offset is None else timezone(timedelta(seconds=offset))

    one, other = (
        parser.parse(text, default=default, tzinfos=refuse_names)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
    )
    if one != other or not _HAS_ORDER.search(text):
        raise ValueError(text)
    return one


def _from_number(text: str) -> datetime:
    """Each unit has a range of its own, for any date from 1973 to 5138."""
    if text.isdigit() and len(text) in (8, 12, 14) and text.startswith("20"):
        return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S")  # noqa: DTZ007
    if "E" in text and len(text.partition("E")[0]) < 10:  # A spreadsheet has dropped digits.
        raise ValueError(text)
    number = Decimal(text.replace(",", "."))
    if 36_526 <= number < 73_051:  # A spreadsheet's days, from 2000 to 2099.
        return _SHEET_EPOCH + timedelta(milliseconds=round(number * 86_400_000))
    if number == 0:
        return EPOCH
    for microseconds in (Decimal(1_000_000), Decimal(1000), Decimal(1), Decimal("0.001")):
        if 10**14 <= number * microseconds < 10**17:
            return EPOCH + int(number * microseconds) * MICROSECOND
    raise ValueError(text)
