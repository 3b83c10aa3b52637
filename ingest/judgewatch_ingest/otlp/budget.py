"""Shares a fixed amount of memory between requests, so that no sender can keep it from the rest."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from judgewatch_ingest.otlp.failures import Failure, RefusalError

REQUEST_LIMIT = 128 * 2**20  # The Collector's default of 8,192 records, with 15 KB of text each.
TOO_LARGE = (
    f"The request is over {REQUEST_LIMIT // 2**20} MiB after unzipping. Send smaller batches."
)
IN_FLIGHT_LIMIT = 160 * 2**20
# An upload may take any time, as long as each further step arrives within the stall time.
STALL_SECONDS = 30.0
_STEP = 16 * 1024


class Budget:
    """Used from one event loop."""

    def __init__(self) -> None:
        self.used = 0
        self.uploads: dict[Reservation, Upload] = {}

    def take(self, size: int, taker: "Reservation") -> None:
        """When it is full, other uploads make way, the longest stalled first."""
        if self.used + size > IN_FLIGHT_LIMIT:
            others = [one for one in self.uploads if one.size and one is not taker]
            if self.used + size - sum(one.size for one in others) > IN_FLIGHT_LIMIT:
                raise RefusalError(
                    Failure.OVERLOADED, "Too many requests are waiting. Send it again."
                )
            others.sort(key=lambda one: self.uploads[one].stepped_at, reverse=True)
            while self.used + size > IN_FLIGHT_LIMIT:
                self.uploads.pop(stalest := others.pop()).end()
                stalest.release()
        self.used += size


class Reservation:
    """One request's share of the budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.size = 0

    def grow(self, size: int) -> None:
        if self.size + size > REQUEST_LIMIT:
            raise RefusalError(Failure.TOO_LARGE, TOO_LARGE)
        self._budget.take(size, self)
        self.size += size

    def release(self) -> None:
        self._budget.used -= self.size
        self.size = 0

    @asynccontextmanager
    async def uploading(self) -> AsyncIterator["Upload"]:
        """While its body arrives, a request may lose its share to others."""
        async with upload() as own:
            self._budget.uploads[self] = own
            try:
                yield own
            finally:
                self._budget.uploads.pop(self, None)
            own.arrived(0)  # It may have lost its share just as its last piece came.


class Upload:
    """Watches the progress of one request's body."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout, self._clock = timeout, asyncio.get_running_loop().time
        self._since_step = 0
        self.stepped_at = self._clock()
        self.is_ended = False

    def arrived(self, size: int) -> None:
        if self.is_ended:
            raise TimeoutError
        self._since_step += size
        if self._since_step >= _STEP and not self._timeout.expired():
            self._since_step, self.stepped_at = 0, self._clock()
            self._timeout.reschedule(self.stepped_at + STALL_SECONDS)

    def end(self) -> None:
        self.is_ended = True
        if not self._timeout.expired():
            self._timeout.reschedule(self._clock())


@asynccontextmanager
async def upload() -> AsyncIterator[Upload]:
    """Surrounds the reading of a body, and refuses the request if that stalls."""
    try:
        async with asyncio.timeout(STALL_SECONDS) as timeout:
            yield (watched := Upload(timeout))
    except TimeoutError:
        if watched.is_ended:
            why = "was the slowest to arrive when others needed its memory"
        else:
            why = f"came at less than {_STEP // 1024} KiB in {STALL_SECONDS:g} seconds"
        raise RefusalError(Failure.STALLED, f"The body {why}. Send it again.") from None
