"""Verdicts and labels in the columns of a file that can be imported again without loss."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgewatch.causes.traffic import incident_scope
from judgewatch.incidents.passed import incident_segments
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.incident import Incident
from judgewatch.model.label import Label
from judgewatch.model.scope import ALL_ENVIRONMENTS, NOT_SET, Scope
from judgewatch.model.verdict import (
    DIMENSION_COLUMN,
    FIELD_OF_COLUMN,
    unpack_categories,
    unpack_dimensions,
)
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.portable import with_chances
from judgewatch.store.tables import DECISION_COUNTS, LABEL_SCHEMA, verdicts

# Names are as they were sent, so that the aliases in the settings can still be corrected.
_STORED_AS = FIELD_OF_COLUMN | {"monitor": "source_monitor", "category": "source_categories"}
_FIRST = ("time", "monitor", "decision", "outcome", "score", "category", "item_id")
# Later fields follow sampling_weight, so that no column moves.
_ORDER = [name for name in FIELD_OF_COLUMN if name not in (*_FIRST, "sampling_weight")]
_ORDER.insert(_ORDER.index("cost_usd"), "sampling_weight")
VERDICT_COLUMNS = (*_FIRST, *_ORDER)
_MOST_DIMENSIONS = 500
_LABEL_FIRST = ("item_id", "label", "reviewer", "monitor", "category", "time", "note")
LABEL_COLUMNS = (
    *_LABEL_FIRST,
    *(name for name in Label.__dataclass_fields__ if name not in (*_LABEL_FIRST, "import_id")),
)


@operation
def count_verdicts_to_export(ws: Workspace, scope: Scope) -> int:
    counts = ws.verdicts.counts(scope.in_any_environment())
    return int(counts[list(DECISION_COUNTS)].to_numpy().sum())


@operation
def export_verdicts(ws: Workspace, scope: Scope) -> pa.RecordBatchReader:
    """In the order of storing, and from every environment unless the scope names some."""
    scope = scope.in_any_environment()
    if len(names := ws.verdicts.dimension_names(scope, _MOST_DIMENSIONS + 1)) > _MOST_DIMENSIONS:
        raise UsageError(
            f"These verdicts have over {_MOST_DIMENSIONS} different dimensions, and each needs a"
            " column. Export fewer monitors or a shorter period, or make a backup."
        )
    columns = (verdicts.c[_STORED_AS.get(name, name)].label(name) for name in VERDICT_COLUMNS)
    stored = ws.verdicts.database.stream(ws.verdicts.select(scope, *columns, verdicts.c.dimensions))
    types = {f.name: f.type for f in stored.schema if f.name in VERDICT_COLUMNS}
    types |= {"category": pa.list_(pa.string()), "twin_key": pa.string()}
    types |= {DIMENSION_COLUMN + name: pa.string() for name in names}
    schema = _zoned(pa.schema(types.items()), ws)
    return pa.RecordBatchReader.from_batches(
        schema, (_for_a_file(batch, schema, names) for batch in stored)
    )


@operation
def passed_verdicts(ws: Workspace, incident: Incident, scope: Scope) -> pa.RecordBatchReader:
    """Everything allowed or unchecked during the incident, in the columns of `export`."""
    during = incident_scope(incident, scope)
    # An export takes every environment unless it is told which.
    seen = ws.verdicts.counts(during, ("environment",))["environment"]
    environments = tuple(NOT_SET if pd.isna(name) else name for name in seen) or (NOT_SET,)
    everything = export_verdicts(ws, replace(during, environment=environments))
    segments = incident_segments(ws, incident)
    aliases = ws.settings.monitor(incident.monitor).category_aliases
    as_sent = [*segments, *(old for old, new in aliases.items() if new in segments)]

    def passed() -> Iterator[pa.RecordBatch]:
        for batch in everything:
            batch = batch.filter(pc.not_equal(batch["decision"], "block"))
            if as_sent:
                matches = pc.is_in(pc.list_flatten(batch["category"]), pa.array(as_sent))
                batch = batch.take(
                    pc.list_parent_indices(batch["category"]).filter(matches).unique()
                )
            yield batch

    return pa.RecordBatchReader.from_batches(everything.schema, passed())


@operation
def export_labels(ws: Workspace, scope: Scope) -> pa.RecordBatchReader:
    """All history, oldest first. A monitor's labels include those that are for every monitor."""
    if scope.narrowing or set(scope.environment) - {ALL_ENVIRONMENTS}:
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


def _zoned(schema: pa.Schema, ws: Workspace) -> pa.Schema:
    moment = pa.timestamp("us", str(ws.settings.timezone))
    return pa.schema((f.name, moment if pa.types.is_timestamp(f.type) else f.type) for f in schema)


def _for_a_file(batch: pa.RecordBatch, schema: pa.Schema, names: list[str]) -> pa.RecordBatch:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    packed = columns["category"].dictionary_encode()
    lists = pa.array(map(unpack_categories, packed.dictionary.to_pylist()), pa.list_(pa.string()))
    columns["category"] = lists.take(packed.indices)
    packed = columns["dimensions"].dictionary_encode()
    each = list(map(unpack_dimensions, packed.dictionary.to_pylist()))
    if set().union(*each) - set(names):
        raise JudgewatchError("A new dimension arrived as the export began. Export again.")
    for name in names:
        values = pa.array([one.get(name) for one in each], pa.string())
        columns[DIMENSION_COLUMN + name] = values.take(packed.indices)
    # As text, since a spreadsheet or JavaScript would round a 64-bit number.
    keys = columns["twin_key"].to_pylist()
    columns["twin_key"] = pa.array([k if k is None else f"k{k % 2**64:016x}" for k in keys], "str")
    return pa.record_batch([columns[f.name].cast(f.type) for f in schema], schema=schema)
