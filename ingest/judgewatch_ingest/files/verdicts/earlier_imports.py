"""Finds the import that read the same file before, and the ids that it gave the rows.

A row's id is a hash of what is read from it. So the file is read once more, as it was read then:
where that gives an id which the import holds, the row is the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from judgewatch.admin.imports import Reading
from judgewatch.admin.rereading import Unrecorded, count_held, earlier_readings
from judgewatch.model.errors import JudgewatchError, UnavailableError
from judgewatch.model.text import counted
from judgewatch.model.verdict import FIELD_OF_COLUMN, stable_id
from judgewatch.runtime.client import Client
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.columns import VERDICT_FIELDS
from judgewatch_ingest.files.findings import Findings, UnsettledError
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.row_ids import RepeatedRows
from judgewatch_ingest.files.source import Source
from judgewatch_ingest.files.verdicts.reader import VerdictReader, VerdictRows

_OPTIONS = TypeAdapter(ReadOptions)
_RULING = ("decision", "outcome", "score")
_WHO_JUDGED = ("monitor", "judge_model", "judge_version", "generator_model", "stage", "pair_order")
_STORED_AS = FIELD_OF_COLUMN | {"date": "time", "decision": "outcome"}
_IDS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Way:
    """All that decides what is read from a file's bytes."""

    name: str
    options: ReadOptions
    zone: ZoneInfo
    generator: str | None = None  # Given to its rows to tell them from another file's.

    @classmethod
    def of(cls, reading: Reading) -> "Way":
        options = _OPTIONS.validate_python(reading.options)
        return cls(reading.name, options, ZoneInfo(reading.zone), reading.generator)

    def reads_as(self, other: "Way") -> bool:
        """The name counts only beside people's labels, in the ids of rows that have no key."""
        return self == (other if self.options.human else replace(other, name=self.name))

    def recorded(self, source: Source, findings: Findings, rows: int) -> Reading:
        return Reading(
            name=self.name,
            digest=source.digest,
            options=_OPTIONS.dump_python(self.options, mode="json", exclude_defaults=True),
            zone=str(self.zone),
            generator=self.generator,
            ruled_by=_ruled_by(findings),
            rows=rows,
        )

    def reader(self, source: Source, settings: Settings, findings: Findings) -> VerdictReader:
        named = {"generator_model": self.generator} if self.generator else {}
        return VerdictReader(
            replace(source, name=self.name),
            replace(self.options, values={**self.options.values, **named}),
            settings.model_copy(update={"timezone": self.zone}),
            findings,
        )

    def parts(
        self, source: Source, settings: Settings, findings: Findings | None = None
    ) -> Iterator[VerdictRows]:
        """As far as the file can be read this way. Its faults are for the real reading to tell."""
        try:
            yield from self.reader(source, settings, findings or Findings("")).parts()
        except UnavailableError:
            raise
        except JudgewatchError:
            return


@dataclass(frozen=True)
class Earlier:
    import_id: str
    way: Way
    is_proven: bool  # Else it only has this file's name, and gives its rows the same ids.


class EarlierImports:
    def __init__(self, client: Client, source: Source, way: Way, settings: Settings) -> None:
        self._client, self._source, self._way, self._settings = client, source, way, settings

    def find(self, findings: Findings) -> Earlier | None:
        """The newest import that read these rows as the same judge's."""
        source = self._source
        readings, unrecorded = self._client.call(earlier_readings, source.name, source.digest)
        if not (readings or unrecorded):
            return None
        seen = Findings("")
        try:
            head = next(self._way.reader(source, self._settings, seen).parts(), None)
        except UnsettledError:
            return None
        if head is None:
            return None
        tried: list[ReadOptions] = []
        for reading in sorted(readings, key=lambda one: one.digest != source.digest):
            way = Way.of(reading)
            if way.options in tried or self._is_another_judging(reading, _ruled_by(seen)):
                continue
            tried.append(way.options)
            is_identical = reading.digest == source.digest
            if is_identical or (way.options, way.zone) == (self._way.options, self._way.zone):
                return Earlier(reading.import_id, way, is_identical)
            if found := self._compared(reading.import_id, way, reading.rows, head):
                return found
        return self._among_unrecorded(unrecorded, head, findings)

    def _is_another_judging(self, reading: Reading, ruled_by: list[str]) -> bool:
        """One file may hold several judges' columns, and one name may serve for many runs."""
        then, now = Way.of(reading).options, self._way.options
        if then.sheet and now.sheet and then.sheet.casefold() != now.sheet.casefold():
            return True
        old, new = _fixed(then), _fixed(now)
        if not (set(ruled_by) <= set(reading.ruled_by) or set(ruled_by) >= set(reading.ruled_by)):
            return any(
                (old.get(name), then.columns.get(name)) != (new.get(name), now.columns.get(name))
                for name in _WHO_JUDGED
            )
        is_this_file = (reading.digest, reading.name) == (self._source.digest, self._source.name)
        return not is_this_file and any(new.get(name, old[name]) != old[name] for name in old)

    def _among_unrecorded(
        self, imports: list[Unrecorded], head: VerdictRows, findings: Findings
    ) -> Earlier | None:
        for one in imports:
            past = one.found
            # Of several files, it is not known how many rows each had.
            rows = past.stored + past.duplicates if len(past.files) == 1 else None
            ways = [
                replace(self._way, options=options, generator=None)
                for options in _guesses(self._way.options, one)
            ]
            fits = [self._first_rows_held(past.id, way) for way in ways]
            best = ways[fits.index(max(fits))]
            if max(fits) and (found := self._compared(past.id, best, rows, head)):
                return found
        if imports:
            findings.note(
                f"Import {imports[0].found.id} had a file of this name, whose rows could not be"
                " matched to these. If they are the same verdicts, undo that import."
            )
        return None

    def _first_rows_held(self, import_id: str, way: Way) -> int:
        first = next(way.parts(self._source, self._settings), None)
        return self._client.call(count_held, import_id, _ids(first)) if first else 0

    def _compared(
        self, import_id: str, way: Way, rows: int | None, head: VerdictRows
    ) -> Earlier | None:
        """The file is the same if it still has all `rows`, though it may have gained some."""
        held = read = undated = 0
        ids: list[str] = []
        for part in way.parts(self._source, self._settings):
            if not read and _ids(part) == _ids(head):
                return Earlier(import_id, way, is_proven=False)
            read, undated = read + len(part.table), undated + part.table["time"].null_count
            ids += _ids(part)
            if len(ids) >= _IDS_AT_ONCE:
                held, ids = held + self._client.call(count_held, import_id, ids), []
        if not (held := held + self._client.call(count_held, import_id, ids)):
            return None
        if held < (rows or read):
            if _fixed(self._way.options).items() - _fixed(way.options).items():
                return None  # Another run's file, in which some rulings came out the same.
            if undated:
                raise UnsettledError(
                    f"{self._source.name} has {counted(held, 'row')} of import {import_id}, which"
                    " read them another way, but it lacks others. If it is that file, edited, undo"
                    f" import {import_id} first. If these are other verdicts, pass --keep-earlier.",
                    "earlier",
                    (import_id,),
                )
        return Earlier(import_id, way, is_proven=True)


class EarlierIds:
    """Follows a new reading through the file, and gives each of its rows its earlier id."""

    def __init__(self, parts: Iterator[VerdictRows]) -> None:
        self._rows = self._first_of_each_id(parts)
        self._next = next(self._rows, None)
        self.passed_over = 0  # Rows that were verdicts then, and are not now.

    @staticmethod
    def _first_of_each_id(parts: Iterator[VerdictRows]) -> Iterator[tuple[int, str]]:
        """Rows that were duplicates then may differ now, and only one can have the id."""
        occurrences = RepeatedRows()
        for part in parts:
            ids = _ids(part)
            repeats = occurrences.number(list(map(stable_id, ids)))
            rows = zip(part.places, ids, repeats, strict=True)
            yield from ((place, one) for place, one, repeat in rows if not repeat)

    def at(self, place: int) -> str | None:
        while self._next and self._next[0] <= place:
            (found, row_id), self._next = self._next, next(self._rows, None)
            if found == place:
                return row_id
            self.passed_over += 1
        return None

    def finish(self) -> None:
        self.at(2**63)


def _ids(part: VerdictRows) -> list[str]:
    return list(part.table["verdict_id"].to_pylist())


def _ruled_by(findings: Findings) -> list[str]:
    return [findings.columns[name] for name in _RULING if name in findings.columns]


def _fixed(options: ReadOptions) -> dict[str, str]:
    return {**({"monitor": options.monitor} if options.monitor else {}), **options.values}


def _guesses(now: ReadOptions, past: Unrecorded) -> Iterator[ReadOptions]:
    """The likeliest options of an import that left no record. A wrong guess matches no id."""
    monitor = _fixed(now).get("monitor")
    if not any(map(now.columns.get, _RULING)):  # Else this may be a second judge's column.
        monitor = past.monitor or monitor
    unread = {f: "" for f in VERDICT_FIELDS if _STORED_AS[f] not in past.filled}
    plain = replace(now, monitor=monitor, values={}, human=(), dimensions=(), as_table=True)
    usual = replace(plain, timezone=None, decimal=None, encoding=None, category_separator=None)
    spellings = [plain, usual, replace(usual, date_order=None)]
    if now.date_order:
        spellings.append(replace(plain, date_order="mdy" if now.date_order == "dmy" else "dmy"))
    guesses: list[ReadOptions] = []
    for options, columns in product(spellings, ({**now.columns, **unread}, unread, now.columns)):
        if (guess := replace(options, columns=columns)) not in guesses:
            guesses.append(guess)
            yield guess
