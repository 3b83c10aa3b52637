"""The detectors count whole hours and minutes from the Unix epoch."""

import math
from datetime import UTC, datetime

HOUR_SECONDS = 3600


def hour_of(moment: datetime) -> int:
    return int(moment.timestamp() // HOUR_SECONDS)


def hour_after(moment: datetime) -> int:
    """The first whole hour at or after a moment."""
    return math.ceil(moment.timestamp() / HOUR_SECONDS)


def at_hour(hour: int) -> datetime:
    return datetime.fromtimestamp(hour * HOUR_SECONDS, UTC)


def at_minute(minute: int) -> datetime:
    return datetime.fromtimestamp(minute * 60, UTC)
