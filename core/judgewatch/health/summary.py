"""Is all that was sent arriving, and being understood?"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from judgewatch.health import reused_ids
from judgewatch.health.clocks import clock_warnings
from judgewatch.model.batch import NoticeKind
from judgewatch.model.calendar import now
from judgewatch.model.scope import EVERYTHING, Scope
from judgewatch.model.text import counted
from judgewatch.model.untold import WHY_UNTOLD
from judgewatch.rates.catalog import catalog, left_out
from judgewatch.rates.queries import undecided_words
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.hints import is_answered, lines_to_decide
from judgewatch.store.notices import Tally

RECENT = timedelta(days=7)
_IN_FORCE_WITHIN = timedelta(seconds=3)  # Of an edit to the settings.
_WORST_FIRST = ("rejected", "unread", "warning", "ignored")
_MOST_WORDS = 500
_WORDS_SHOWN = 12


@dataclass(frozen=True)
class Counted:
    kind: NoticeKind
    cause: str
    subject: str
    count: int
    last_at: datetime
    remedy: str
    settings_lines: str


@dataclass(frozen=True)
class Undecided:
    monitor: str
    count: int
    reason: str
    settings_lines: str


@dataclass(frozen=True)
class Health:
    sentence: str
    verdicts: int
    newest: datetime | None
    failures: list[str]  # Parts of judgewatch itself that are not working.
    left_out: list[str]
    undecided: list[Undecided]
    counted: list[Counted]
    cleared: list[Counted]  # Mapped since they were last seen, or not seen for a week.
    suggestions: list[Counted]  # Attributes that look like useful dimensions.


@operation(route="health")
def data_health(ws: Workspace) -> Health:
    stored = catalog(ws)
    noticed = ws.notices.tallies()
    seen = [*(one for one in noticed if one.notice.kind != "suggestion"), *clock_warnings(ws)]
    tallies: list[Counted] = []
    cleared: list[Counted] = []
    for t in sorted(seen, key=lambda one: _WORST_FIRST.index(one.notice.kind)):
        (cleared if _has_cleared(ws, t) else tallies).append(_counted(t))
    tallies += [
        Counted("warning", reused_ids.CAUSE, x.monitor, x.ids, x.last_at, reused_ids.REMEDY, "")
        for x in reused_ids.monitors_reusing_ids(ws)
    ]
    tallies.sort(key=lambda one: _WORST_FIRST.index(one.kind))
    undecided = ws.cache.get("undecided", lambda: undecided_groups(ws), MINUTE)
    failures = [
        f"{name.rpartition('.')[2].replace('_', ' ').capitalize()}: {reason}"
        for name, reason in ws.routine_failures.copy().items()
    ]
    return Health(
        sentence=_sentence(stored.verdicts, failures, tallies, undecided),
        verdicts=stored.verdicts,
        newest=stored.last,
        failures=failures,
        left_out=left_out(ws, Scope()),
        undecided=undecided,
        counted=tallies,
        cleared=cleared,
        suggestions=[
            _counted(one)
            for one in noticed
            if one.notice.kind == "suggestion" and now() - one.last_at < RECENT
            if one.notice.subject not in ws.settings.dimensions.values()
        ],
    )


def _counted(tally: Tally) -> Counted:
    n = tally.notice
    return Counted(
        n.kind, n.cause, n.subject, tally.count, tally.last_at, n.remedy, n.settings_lines
    )


def dimension_lines(suggestions: list[Counted]) -> str:
    """The settings that would take up all the suggestions."""
    lines = (line for one in suggestions for line in one.settings_lines.splitlines())
    return "\n".join(dict.fromkeys(lines))


def _has_cleared(ws: Workspace, tally: Tally) -> bool:
    if tally.notice.kind == "ignored":
        return False
    if now() - tally.last_at >= RECENT:
        return True
    # One that still comes after the edit shows that the new mapping misses it.
    is_mappable = tally.notice.kind == "unread" and not _is_since_the_edit(ws, tally.last_at)
    return is_mappable and is_answered(tally.notice, ws.settings)


def _is_since_the_edit(ws: Workspace, at: datetime) -> bool:
    with suppress(OSError):
        if ws.folder:
            edited = datetime.fromtimestamp(ws.folder.settings_file.stat().st_mtime, UTC)
            return at > edited + _IN_FORCE_WITHIN
    return True


def _sentence(
    verdicts: int, failures: list[str], tallies: list[Counted], undecided: list[Undecided]
) -> str:
    def causes(kind: NoticeKind) -> int:
        return len({t.cause for t in tallies if t.kind == kind})

    troubles = [
        words.format(counted(number, noun))
        for number, noun, words in (
            (len(failures), "part", "{} of judgewatch failing"),
            (causes("rejected"), "cause", "{} of rejection this last week"),
            (causes("unread"), "kind", "{} of span not understood"),
            (sum(one.count for one in undecided), "verdict", "{} undecided"),
            (causes("warning"), "warning", "{}"),
        )
        if number
    ]
    held = f"{counted(verdicts, 'verdict')} stored"
    if troubles:
        return f"{held}; {', '.join(troubles)}."
    return (
        f"{held}, and nothing rejected this last week." if verdicts else "No verdict has arrived."
    )


def undecided_groups(ws: Workspace) -> list[Undecided]:
    """Why each monitor's undecided verdicts are so, with the settings that would decide them."""
    counts = ws.verdicts.counts(EVERYTHING)
    affected = counts.loc[counts["undecided"] > 0, "monitor"].tolist()
    unknown: dict[str, Counter[str]] = defaultdict(Counter)
    found = []
    for row in affected and undecided_words(ws.verdicts, EVERYTHING.only(*affected), _MOST_WORDS):
        monitor, word = row["monitor"], row["outcome"]
        if word is None:
            found.append(_wordless(ws, monitor, row))
        elif word in WHY_UNTOLD:
            lines = lines_to_decide(monitor, [word], ws.settings.monitor(monitor))
            found.append(Undecided(monitor, row["count"], WHY_UNTOLD[word], lines))
        else:
            unknown[monitor][word] += row["count"]
    found += [_unknown_words(ws, monitor, words) for monitor, words in unknown.items()]
    return sorted(found, key=lambda one: -one.count)


def _unknown_words(ws: Workspace, monitor: str, counts: Counter[str]) -> Undecided:
    words = [word for word, _ in counts.most_common(_WORDS_SHOWN)]
    reason = f"Unknown labels: {', '.join(words)}. Put each on its side."
    lines = lines_to_decide(monitor, words, ws.settings.monitor(monitor))
    return Undecided(monitor, counts.total(), reason, lines)


def _wordless(ws: Workspace, monitor: str, row: dict[str, Any]) -> Undecided:
    if row["awaiting"]:
        return Undecided(monitor, row["count"], "The parent span that decides has not come.", "")
    if row["lowest"] is None:
        return Undecided(monitor, row["count"], "No label and no score were sent.", "")
    return Undecided(
        monitor,
        row["count"],
        f"Only scores, from {row['lowest']:g} to {row['highest']:g}. Say where a block begins.",
        lines_to_decide(monitor, (), ws.settings.monitor(monitor)),
    )
