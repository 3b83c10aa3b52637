"""Reads bytes as a file would be read, with and without a store."""

import io
from dataclasses import dataclass
from pathlib import Path

from judgewatch.model.scope import EVERYTHING
from judgewatch.rates.rates import rates
from judgewatch.runtime.client import LocalClient
from judgewatch.settings.schema import Settings
from judgewatch_ingest.files.findings import Findings
from judgewatch_ingest.files.importing import import_files
from judgewatch_ingest.files.labels.reader import LabelReader
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.source import open_source
from judgewatch_ingest.files.verdicts.reader import VerdictReader

SAMPLES = Path(__file__).parents[2] / "sample_data"


@dataclass
class Read:
    rows: list
    findings: Findings

    def column(self, name):
        return [row[name] for row in self.rows]

    @property
    def rejections(self):
        return [str(rejection) for rejection in self.findings.rejections]

    @property
    def notes(self):
        return " ".join(self.findings.notes)


def stream(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read_verdicts(content, settings=None, **options):
    findings, options = Findings("f"), ReadOptions(**options)
    with open_source(stream(content), "f", options.max_unzipped) as source:
        reader = VerdictReader(source, options, settings or Settings(), findings)
        return Read([row for part in reader.parts() for row in part.table.to_pylist()], findings)


def read_labels(content, monitors=(), **options):
    findings = Findings("f")
    with open_source(stream(content), "f") as source:
        reader = LabelReader(source, ReadOptions(**options), Settings(), findings, monitors)
        return Read([vars(label) for some, _ in reader.batches() for label in some], findings)


def counts(ws):
    """For each monitor: allowed, blocked, errors and undecided."""
    rows = [row for row in rates(ws, EVERYTHING) if row.category is None]
    return [(row.allowed, row.blocked, row.errors, row.undecided) for row in rows]


def stored(ws, *fields):
    rows = ws.verdicts.database.rows(ws.verdicts.select(EVERYTHING))
    return sorted((tuple(row[name] for name in fields) for row in rows), key=str)


def load(ws, kind, content, **options):
    """`content` is one file's, or several files' by their names."""
    named = content if isinstance(content, dict) else {"f": content}
    files = [(name, stream(one)) for name, one in named.items()]
    return import_files(LocalClient(ws), kind, files, ReadOptions(**options))
