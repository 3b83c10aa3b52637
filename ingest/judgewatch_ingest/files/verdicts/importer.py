"""Reads the verdict files of one import, each beside the others and beside earlier imports."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from judgewatch.admin.imports import Reading
from judgewatch.model.errors import JudgewatchError
from judgewatch.runtime.client import Client
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.findings import Findings, UnsettledError, shown
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.source import NamedFile, Source, open_source
from judgewatch_ingest.files.verdicts.earlier_imports import (
    Earlier,
    EarlierIds,
    EarlierImports,
    Way,
)
from judgewatch_ingest.files.verdicts.reader import VerdictRows
from judgewatch_ingest.files.verdicts.reused_ids import (
    Items,
    clashes_with_stored,
    clashing,
    generator_name,
    refuse_repeated_ids,
)
from judgewatch_ingest.otlp.saved import looks_like_otlp


class VerdictImport:
    def __init__(
        self, client: Client, files: Sequence[NamedFile], options: ReadOptions, settings: Settings
    ) -> None:
        self._client, self._settings, self._keeps_earlier = client, settings, options.keep_earlier
        self._options = replace(options, keep_earlier=False, max_unzipped=None)
        self._generators = self._apart(files, options.max_unzipped) if len(files) > 1 else {}
        self.readings: list[Reading] = []
        self.repeats = False  # Whether any file was imported before.
        self.human_questions: list[str] = []  # Of the last file, if it is a tool's export.

    def _way(self, name: str, generator: str | None = None) -> Way:
        return Way(name, self._options, self._settings.timezone, generator)

    def _items(self, source: Source, way: Way) -> Items:
        return Items.of(next(way.parts(source, self._settings), None), self._settings)

    def _apart(self, files: Sequence[NamedFile], max_unzipped: int | None) -> dict[str, str]:
        """By digest, the generator to give to files that reuse each other's ids."""
        found: dict[str, tuple[str, Items]] = {}
        for name, file in files:
            # A pipe can be read only once.
            if file.is_file() if isinstance(file, Path) else file.seekable():
                with suppress(JudgewatchError), open_source(file, name, max_unzipped) as source:
                    if not looks_like_otlp(source.head()):
                        found.setdefault(
                            source.digest, (name, self._items(source, self._way(name)))
                        )
        digests, names = list(found), [name for name, _ in found.values()]
        generators: dict[str, str] = {}
        for at in sorted(clashing([items for _, items in found.values()])):
            name = generator_name(names[at], names[:at] + names[at + 1 :])
            generators[digests[at]] = f"{name} ({at + 1})" if names.count(name) > 1 else name
        return generators

    def read(
        self, source: Source, findings: Findings
    ) -> Iterator[tuple[VerdictRows, list[str | None]]]:
        """With each row, the id that it has from another reading of this file, if any."""
        if self._options.human:
            self._refuse_repeated_ids(source, findings)
        way, earlier = self._settle(source, findings)
        if way.generator:
            findings.note(
                "Another file has the same ids for other items, so these have the generator"
                f" {shown(way.generator)}. --set generator_model=NAME names another."
            )
        self.repeats |= earlier is not None
        is_changed = earlier and not earlier.way.reads_as(way)
        if earlier and is_changed and earlier.is_proven:
            findings.note(
                f"Import {earlier.import_id} read this file another way. This reading takes its"
                " place, so no row counts twice."
            )
        ids = (
            EarlierIds(earlier.way.parts(source, self._settings))
            if earlier and is_changed
            else None
        )
        reader, rows = way.reader(source, self._settings, findings), 0
        try:
            for part in reader.parts():
                rows += len(part.table)
                yield part, list(map(ids.at, part.places)) if ids else [None] * len(part.table)
        finally:
            if rows:
                self.readings.append(way.recorded(source, findings, rows))
        self.human_questions = list(reader.scores.human_questions) if reader.scores else []
        if earlier and ids:
            ids.finish()
            findings.note(
                f"that import {earlier.import_id} read as verdicts, but this one does not: they"
                f" stay as they were until import {earlier.import_id} is undone.",
                ids.passed_over,
            )

    def _refuse_repeated_ids(self, source: Source, findings: Findings) -> None:
        seen = Findings(source.name)
        try:
            parts = self._way(source.name).parts(source, self._settings, seen)
            refuse_repeated_ids(source.name, parts)
        except UnsettledError:
            findings.doubt("columns", *seen.headers)
            raise

    def _settle(self, source: Source, findings: Findings) -> tuple[Way, Earlier | None]:
        way = self._way(source.name, self._generators.get(source.digest))
        if self._keeps_earlier:
            return way, None
        earlier = EarlierImports(self._client, source, way, self._settings).find(findings)
        is_named = "generator_model" in {*self._options.values, *self._options.columns}
        if earlier and not is_named and (earlier.is_proven or earlier.way.name == source.name):
            way = replace(way, generator=earlier.way.generator or way.generator)
        if not (way.generator or (earlier and earlier.is_proven)):
            items, has_labels = self._items(source, way), bool(self._options.human)
            if others := clashes_with_stored(
                self._client, source.name, items, has_labels=has_labels
            ):
                return replace(way, generator=generator_name(source.name, others)), None
        if earlier and not earlier.is_proven and earlier.way.generator != way.generator:
            return way, None
        return way, earlier
