"""What an import did, as data for scripts and as sentences for people."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from judgewatch.admin.imports import Aftermath, Kind, Reach, Undecided, Undone
from judgewatch.model.text import counted
from judgewatch.settings.hints import lines_to_decide
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.findings import Doubt, Rejection, shown
from judgewatch_ingest.files.formats.chunk import column_key


@dataclass
class FileReport:
    file: str
    read: int = 0  # Rows that are fit to store.
    rejected: int = 0
    error: str | None = None  # Why the file, or the rest of it, could not be read.
    columns: dict[str, str] = field(default_factory=dict)  # Field: column.
    human: list[str] = field(default_factory=list)  # The columns read as people's labels.
    unread_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    doubts: dict[Doubt, list[str]] = field(default_factory=dict)

    def sentences(self) -> Iterator[str]:
        renamed = [
            f"{shown(column)} as {name}"
            for name, column in self.columns.items()
            if column_key(column) != column_key(name)
        ]
        if renamed:
            yield f"Read {', '.join(renamed)}."
        if self.human:
            yield f"Read {', '.join(map(shown, self.human))} as people's labels."
        if self.unread_columns:
            names = ", ".join(map(shown, self.unread_columns[:20]))
            yield f"Columns not read: {names}."
        yield from self.notes


@dataclass
class ImportReport:
    kind: Kind
    import_id: str | None = None  # None: nothing reached the store.
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
    replaced: int = 0  # Verdicts of earlier imports that now have this reading of their rows.
    labels: int = 0  # New labels that came in files of verdicts; in a dry run, all of them.
    undated: int = 0
    monitors_reached: list[str] | None = None  # Of labels.
    notes: list[str] = field(default_factory=list)
    files: list[FileReport] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return self.rejected > 0 or any(file.error for file in self.files)

    @property
    def changed(self) -> bool:
        return bool(self.stored or self.replaced or self.labels)

    @property
    def read(self) -> int:
        return sum(file.read for file in self.files)

    @property
    def unknown_words(self) -> list[str]:
        return list(dict.fromkeys(w for file in self.files for w in file.doubts.get("word", ())))

    def headline(self, *, dry_run: bool = False) -> str:
        noun = self.kind.removesuffix("s")
        labels = f" and {counted(self.labels, 'label')}" if self.labels else ""
        parts = [
            f"Read {counted(self.read, noun)}{labels}{',' * bool(labels)} and stored nothing"
            if dry_run
            else f"Stored {counted(self.stored, 'new ' + noun)}{labels}"
        ]
        if self.replaced:
            parts.append(f"replaced the earlier reading of {counted(self.replaced, noun)}")
        if self.duplicates:
            parts.append(f"left out {counted(self.duplicates, 'duplicate')}")
        if self.rejected:
            parts.append(f"rejected {counted(self.rejected, 'row')}")
        return "; ".join(parts) + "."


def aftermath_notes(aftermath: Aftermath, settings: Settings) -> Iterator[str]:
    by_monitor: dict[str, list[Undecided]] = defaultdict(list)
    for one in aftermath.undecided:
        by_monitor[one.monitor].append(one)
    for monitor, found in by_monitor.items():
        yield _how_to_decide(monitor, found, settings)
    if aftermath.clock_trouble:
        yield (
            f"Clock trouble in {counted(aftermath.clock_trouble, 'verdict')}: a time before 2000"
            " or over a day ahead is replaced by the time of arrival."
        )
    if aftermath.non_production:
        yield (
            f"Figures leave out {counted(aftermath.non_production, 'verdict')} from"
            " non-production environments, unless a filter asks for them."
        )


def _how_to_decide(monitor: str, found: list[Undecided], settings: Settings) -> str:
    words = [one.outcome for one in found if one.outcome]
    asked = [words] * bool(words) + [[]] * (len(words) < len(found))
    lines = [lines_to_decide(monitor, some, settings.monitor(monitor)) for some in asked]
    what = ", ".join(shown(one.outcome) if one.outcome else "a bare score" for one in found)
    return (
        f"{counted(sum(one.count for one in found), 'verdict')} of {shown(monitor)} stored as"
        f" undecided ({what}). Filled in, these lines in judgewatch.toml decide them,"
        " with no new import:\n" + "".join(lines).rstrip()
    )


def reach_notes(reach: Reach) -> Iterator[str]:
    names = f": {', '.join(map(shown, reach.monitors[:20]))}" if reach.monitors else ""
    more = " and others" if len(reach.monitors) > 20 else ""
    yield f"The labels reach {counted(len(reach.monitors), 'monitor')}{names}{more}."
    if reach.for_all:
        yield (
            f"{counted(reach.for_all, 'label')} with no monitor: held against every monitor that"
            " judged the item. If the reviewers answered one monitor's question only, undo the"
            " import and name that monitor."
        )
    if reach.unmatched:
        yield (
            f"{counted(reach.unmatched, 'label')} with no verdict yet:"
            " kept, and joined when the verdict arrives."
        )
    if reach.ambiguous:
        yield (
            f"{counted(reach.ambiguous, 'label')} with a key that fits several items:"
            " left out of the figures, and listed on Human agreement. Labels that stand beside the"
            " judge's rulings meet their own rows if the file is read as verdicts, with --human."
        )


def lookalike_notes(what: str, names: Iterable[str], remedy: str) -> Iterator[str]:
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        spellings[column_key(name)].append(name)
    for alike in [alike for key, alike in spellings.items() if key and len(alike) > 1][:10]:
        yield (
            f"{' and '.join(map(shown, alike[:5]))} count as different {what}."
            f" If they are one, {remedy}."
        )


def undone_sentence(undone: Undone) -> str:
    kept = "".join(
        f" Kept {counted(rows, 'row')} that import {heir} also held; undoing it too removes them."
        for heir, rows in undone.kept.items()
    )
    if undone.live:
        kept += f" Kept {counted(undone.live, 'verdict')} that also arrived over OTLP."
    restored = f" Gave {counted(undone.restored, 'verdict')} the earlier reading back."
    removed = f"Undid import {undone.id}: removed {counted(undone.removed, 'row')}."
    return removed + (restored if undone.restored else "") + kept
