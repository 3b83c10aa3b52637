"""Verdicts and labels in the columns of a file that can be imported again without loss."""

from dataclasses import replace

import pyarrow as pa

from judgewatch.model.errors import UsageError
from judgewatch.model.label import Label
from judgewatch.model.scope import ALL_ENVIRONMENTS, Scope
from judgewatch.model.verdict import VERDICT_SCHEMA, unpack_categories
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.portable import with_chances
from judgewatch.store.tables import DECISION_COUNTS, LABEL_SCHEMA, verdicts

# Names are as they were sent, so that the aliases in the settings can still be corrected.
_STORED_AS = {
    "monitor": "source_monitor",
    "category": "source_categories",
    "sampling_weight": "weight",
}
_FIRST = ("time", "monitor", "decision", "outcome", "score", "category", "item_id")
_NOT_EXPORTED = ("dimensions", "cost_usd", "item_id_is_response_id")  # No file reader takes them.
_NOT_BY_NAME = (*_FIRST, "stated", "categories", "weight", *_NOT_EXPORTED)
VERDICT_COLUMNS = (
    *_FIRST,
    *(name for name in VERDICT_SCHEMA.names if name not in _NOT_BY_NAME),
    "sampling_weight",
)
_LABEL_FIRST = ("item_id", "label", "reviewer", "monitor", "category", "time", "note")
LABEL_COLUMNS = (
    *_LABEL_FIRST,
    *(name for name in Label.__dataclass_fields__ if name not in (*_LABEL_FIRST, "import_id")),
)


@operation
def count_verdicts_to_export(ws: Workspace, scope: Scope) -> int:
    counts = ws.verdicts.counts(_everywhere(scope))
    return int(counts[list(DECISION_COUNTS)].to_numpy().sum())


@operation
def export_verdicts(ws: Workspace, scope: Scope) -> pa.RecordBatchReader:
    """In the order of storing, and from every environment unless the scope names some."""
    columns = (verdicts.c[_STORED_AS.get(name, name)].label(name) for name in VERDICT_COLUMNS)
    stored = ws.verdicts.database.stream(ws.verdicts.select(_everywhere(scope), *columns))
    changed = {"category": pa.list_(pa.string()), "twin_key": pa.string()}
    schema = _zoned(pa.schema((f.name, changed.get(f.name, f.type)) for f in stored.schema), ws)
    return pa.RecordBatchReader.from_batches(schema, (_for_a_file(b, schema) for b in stored))


@operation
def export_labels(ws: Workspace, scope: Scope) -> pa.RecordBatchReader:
    """All history, oldest first. A monitor's labels include those that are for every monitor."""
    others = (scope.service, scope.judge_version, scope.generator_model)
    if any(others) or set(scope.environment) - {ALL_ENVIRONMENTS}:
        raise UsageError("Labels can be filtered only by since, until and monitor.")
    monitors = set(map(ws.settings.monitor_name, scope.monitor))

    def is_wanted(label: Label) -> bool:
        at = label.time or label.received_at
        if at and ((scope.since and at < scope.since) or (scope.until and at >= scope.until)):
            return False
        return (
            not (monitors and label.monitor) or ws.settings.monitor_name(label.monitor) in monitors
        )

    schema = _zoned(pa.schema(map(LABEL_SCHEMA.field, LABEL_COLUMNS)), ws)
    rows = [vars(x) for x in with_chances(ws, ws.state.labels.history()) if is_wanted(x)]
    return pa.Table.from_pylist(rows, schema).to_reader(20_000)


def _everywhere(scope: Scope) -> Scope:
    return replace(scope, environment=scope.environment or (ALL_ENVIRONMENTS,))


def _zoned(schema: pa.Schema, ws: Workspace) -> pa.Schema:
    moment = pa.timestamp("us", str(ws.settings.timezone))
    return pa.schema((f.name, moment if pa.types.is_timestamp(f.type) else f.type) for f in schema)


def _for_a_file(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    packed = columns["category"].dictionary_encode()
    lists = pa.array(map(unpack_categories, packed.dictionary.to_pylist()), pa.list_(pa.string()))
    columns["category"] = lists.take(packed.indices)
    # As text, since a spreadsheet or JavaScript would round a 64-bit number.
    keys = columns["twin_key"].to_pylist()
    columns["twin_key"] = pa.array([k if k is None else f"k{k % 2**64:016x}" for k in keys], "str")
    return pa.record_batch([columns[f.name].cast(f.type) for f in schema], schema=schema)
