"""What a backup holds, streamed as named files so that no operation takes a path."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.metadata import version

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from judgewatch.model.calendar import now
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.text import counted
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.migrations import FORMAT, pieces, row_counts
from judgewatch.store.texts import lost_text_error

MANIFEST_NAME = "manifest.json"
SETTINGS_NAME = "judgewatch.toml"
TABLES, TEXTS = "tables/", "texts/"
_HEADLINE_TABLES = ("verdicts", "labels", "expired_counts")
_FILES = pa.schema([("name", pa.string()), ("body", pa.large_binary())])


@dataclass(frozen=True, kw_only=True)
class Manifest:
    release: str
    format: int
    taken_at: datetime
    simulated: bool
    rows: dict[str, int]  # By table.
    text_files: int = 0
    clustered: bool = False

    @property
    def summary(self) -> str:
        verdicts, labels, removed = (self.rows.get(name, 0) for name in _HEADLINE_TABLES)
        if self.clustered:
            return f"{counted(labels, 'label')} and all else but the cluster's verdicts"
        counts = " (and the counts of those that retention removed)" if removed else ""
        return f"{counted(verdicts, 'verdict')}{counts} and {counted(labels, 'label')}"


MANIFEST = TypeAdapter(Manifest)


@operation
def backup_files(ws: Workspace) -> pa.RecordBatchReader:
    """The manifest comes last, so a stream that was cut short has none."""
    if ws.folder is None:
        raise JudgewatchError("There is no store to back up. Name its folder with --data.")
    files = ws.database.streams.watched(_files(ws, ws.folder))
    batches = (pa.record_batch([[name], [body]], _FILES) for name, body in files)
    return pa.RecordBatchReader.from_batches(_FILES, batches)


def _files(ws: Workspace, folder: Folder) -> Generator[tuple[str, bytes], None, None]:
    if folder.settings_file.exists():
        yield SETTINGS_NAME, folder.settings_file.read_bytes()
    with ws.database.long_read() as session:
        manifest = Manifest(
            release=version("judgewatch"),
            format=FORMAT,
            taken_at=now(),
            simulated=folder.demo_mark.exists(),
            rows=row_counts(session),
            clustered=not ws.verdicts.is_in_file,
        )
        if next(session.lost_texts(), None) is not None:
            raise lost_text_error(ws.database.texts.folder)
        for number, (table, piece) in enumerate(pieces(session)):
            sink = pa.BufferOutputStream()
            pq.write_table(piece, sink, compression="zstd")
            yield f"{TABLES}{table}/{number:06}.parquet", sink.getvalue().to_pybytes()
        for start, content in ws.database.texts.files():
            yield f"{TEXTS}{start}", content
            manifest = replace(manifest, text_files=manifest.text_files + 1)
    yield MANIFEST_NAME, MANIFEST.dump_json(manifest, indent=2)
