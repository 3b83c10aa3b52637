"""Whose clock is wrong, and by how much?"""

import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from judgewatch.health.stats import steady_lags
from judgewatch.model.batch import Notice
from judgewatch.model.sender_clock import SLACK, Misdated, WrongClock
from judgewatch.model.text import counted
from judgewatch.runtime.workspace import Workspace
from judgewatch.store import misdated
from judgewatch.store.clocks import Known
from judgewatch.store.notices import Tally


def clock_warnings(ws: Workspace) -> list[Tally]:
    """One for each clock that is still wrong, as far as its service has been heard."""
    told: list[WrongClock] = []
    for one in sorted(ws.verdicts.clocks.known.clocks, key=lambda c: (c.service or "", c.offset)):
        if not one.is_over:
            told.append(one.joined(told.pop()) if told and one.continues(told[-1]) else one)
    return [
        Tally(_warning(one), one.verdicts, _moment(one.began_at), _moment(one.heard_at))
        for one in told
    ]


def _warning(clock: WrongClock) -> Notice:
    hours, minutes = divmod(round(abs(clock.offset) / 60), 60)
    size = " ".join(counted(n, unit) for n, unit in ((hours, "hour"), (minutes, "minute")) if n)
    remedy = "Their times were corrected by as much. Check the sender's clock and time zone"
    remedy += (
        ". Other verdicts of this service are on time, so it may be one host, or just put right."
        if clock.is_shared
        else ", or this server's if every service is listed."
    )
    if clock.offset < 0:
        remedy += " If they really arrive this late, raise detection.silence_minutes above it."
    cause = f"sender's clock is {size} {'ahead' if clock.offset > 0 else 'behind'}"
    return Notice("warning", cause, clock.service or "", remedy)


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _turn(_: Workspace) -> threading.Lock:
    return threading.Lock()


def follow_senders_clocks(ws: Workspace) -> None:
    """Find the clocks that no single commit shows, and move what they have misdated."""
    store = ws.verdicts
    with ws.kept(_turn):
        if not store.clocks.known.has_searched:
            for service, leads in misdated.leads_into_the_future(store.database):
                _learn(ws, Misdated(service=service, leads=leads, since=0, by=-leads[1]))
            _change(ws, lambda known: replace(known, has_searched=True))
        _find_those_behind(ws)
        while waiting := store.clocks.known.misdated:
            misdated.move(store, waiting[0])
            _change(ws, lambda known: replace(known, misdated=known.misdated[1:]))
        if store.clocks.known != store.clocks.saved:
            _change(ws, lambda known: known)


def _find_those_behind(ws: Workspace) -> None:
    store, allowed = ws.verdicts, 60 * ws.settings.detection.silence_minutes
    this_minute = int(ws.verdicts.complete_until().timestamp()) // 60
    for stream, minutes in store.clocks.lags.news(this_minute).items():
        service, corrected_by = stream
        for lag in steady_lags(minutes):
            if lag.seconds <= allowed:
                continue
            leads = (-lag.seconds - SLACK, -lag.seconds + SLACK)
            late = Misdated(
                service=service, leads=leads, since=60 * lag.first_minute, by=lag.seconds
            )
            if not corrected_by:
                late = replace(late, since=misdated.first_arrival(store.database, late))
            if not lag.is_beyond_chance and misdated.may_be_queued(store.database, late):
                continue
            pause = 60 * (lag.last_minute - lag.first_minute) // (lag.minutes - 1)
            _learn(ws, late, corrected_by, pause)
            store.clocks.lags.forget(stream, -leads[1], -leads[0])


def _learn(ws: Workspace, stored: Misdated, corrected_by: int = 0, pause: int = 0) -> None:
    """The clock is saved before any verdict is moved, so that a retry always finds its copy."""
    found = misdated.extent(ws.verdicts.database, stored)
    if not found["verdicts"]:
        return
    offset = corrected_by - stored.by

    def with_it(_: Known) -> Known:
        # More may have been stored since they were looked for.
        last = found["last"] + corrected_by + SLACK
        sent = found | {"first": found["first"] + corrected_by, "last": last}
        clocks = ws.verdicts.clocks
        clock = clocks.learn(WrongClock(service=stored.service, offset=offset, pause=pause, **sent))
        to_move = replace(stored, by=corrected_by - clock.offset)
        return replace(clocks.known, misdated=(*clocks.known.misdated, to_move))

    _change(ws, with_it)


def _change(ws: Workspace, change: Callable[[Known], Known]) -> None:
    clocks = ws.verdicts.clocks
    with ws.verdicts.transaction() as (session, _):
        clocks.known = written = change(clocks.known)
        clocks.save(session)
    clocks.saved = written
