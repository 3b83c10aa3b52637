"""Drawn items as a reviewer may see them: with nothing that tells what the judge decided."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pyarrow as pa

from judgewatch.agreement.items import records
from judgewatch.agreement.joined import joined
from judgewatch.agreement.label_intake import categories_to_name
from judgewatch.model.label import SHEET_CATEGORIES
from judgewatch.model.scope import EVERYTHING
from judgewatch.model.spot_check import Draw, SpotCheck
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.spot_checks.progress import batch_named, tasks_of


@dataclass(frozen=True, kw_only=True)
class BlindItem:
    monitor: str
    item_id: str
    policy: str | None
    user_input: str | None
    content: str | None
    trace_id: str | None  # Only where there is no content, since a trace shows the verdict.
    trace_url: str | None
    whereabouts: str | None = None  # Likewise: what tells it from the other items of its request.

    @property
    def blind(self) -> bool:
        return self.content is not None


def verdicts_of(ws: Workspace, draws: Sequence[Draw]) -> list[dict[str, Any]]:
    """Each draw's verdict. It is empty if the verdict has since been removed."""
    scope, times = EVERYTHING, [draw.time for draw in draws if draw.time]
    if times and len(times) == len(draws):
        scope = scope.during(min(times), max(times) + timedelta(microseconds=1))
    found = ws.verdicts.with_keys(scope, {draw.verdict_id for draw in draws}, ["verdict_id"])
    by_id = {row["verdict_id"]: row for row in records(found)}
    if ws.verdicts.parts.monitors():  # A reviewer must read all the parts of an item.
        judged = joined(ws).judged
        whole = judged[judged["verdict_id"].isin(by_id)].dropna(subset="whole_content")
        for verdict_id, content in zip(whole["verdict_id"], whole["whole_content"], strict=True):
            by_id[verdict_id]["content"] = content
    return [by_id.get(draw.verdict_id, {}) for draw in draws]


def _policy(ws: Workspace, monitor: str, pipeline: Sequence[str]) -> str | None:
    """What was delivered must keep to the policy of each of the pipeline's monitors."""
    policies = filter(None, map(ws.settings.policy_text, pipeline or [monitor]))
    return "\n".join(dict.fromkeys(policies)) or None


def blind_item(
    ws: Workspace, monitor: str, item_id: str, verdict: dict[str, Any], pipeline: Sequence[str] = ()
) -> BlindItem:
    trace_id = verdict.get("trace_id") if verdict.get("content") is None else None
    return BlindItem(
        monitor=ws.settings.monitor_name(monitor),
        item_id=item_id,
        policy=_policy(ws, monitor, pipeline),
        user_input=verdict.get("user_input"),
        content=verdict.get("content"),
        trace_id=trace_id,
        trace_url=ws.settings.trace_link(trace_id, verdict.get("span_id")),
        whereabouts=_whereabouts(ws, item_id, verdict) if verdict.get("content") is None else None,
    )


def _whereabouts(ws: Workspace, item_id: str, verdict: dict[str, Any]) -> str:
    names = {"stage": "stage", "generator_model": "written by", "pair_order": "order"}
    names |= {"trace_id": "trace", "span_id": "span"}
    if not verdict.get("span_id"):  # Early attempts are the blocked ones, so this is a last resort.
        names["attempt"] = "attempt"
    facts = [f"item {item_id}"]
    facts += [f"{said} {verdict[n]}" for n, said in names.items() if verdict.get(n) is not None]
    if time := verdict.get("time"):
        facts.append(f"judged {time.astimezone(ws.settings.timezone):%Y-%m-%d %H:%M:%S %Z}")
    return ", ".join(facts)


def blind_items(ws: Workspace, batch: SpotCheck, draws: Sequence[Draw]) -> list[BlindItem]:
    pairs = zip(draws, verdicts_of(ws, draws), strict=True)
    return [
        blind_item(ws, draw.monitor, draw.item_id, verdict, batch.pipeline)
        for draw, verdict in pairs
    ]


_TO_READ = ("monitor", "policy", "user_input", "content", "whereabouts", "trace_url")
_TO_FILL = ("label", "category", "note", "reviewer")
_KEYS = ("item_id", "batch_id", "verdict_id", "content_hash")
_SHEET = pa.schema(
    [*((name, pa.string()) for name in (*_TO_READ, *_TO_FILL, *_KEYS)), ("blind", pa.bool_())]
)


@operation
def blind_sheet(ws: Workspace, batch_id: str) -> pa.Table:
    """The items that still need a label, for `import labels` once `label` is filled in.

    Probabilities stay in the store, since they would tell blocked items from allowed ones.
    """
    tasks = tasks_of(ws, batch := batch_named(ws, batch_id))
    draws = [task.draw for task in tasks if task.votes < task.draw.reviews]
    rows = [
        vars(item)
        | {"batch_id": batch_id, "verdict_id": draw.verdict_id, "content_hash": draw.content_hash}
        | {"blind": item.blind}
        for draw, item in zip(draws, blind_items(ws, batch, draws), strict=True)
    ]
    monitors = sorted({ws.settings.monitor_name(draw.monitor) for draw in draws})
    categories = {monitor: categories_to_name(ws, monitor) for monitor in monitors}
    return pa.Table.from_pylist(
        rows, _SHEET.with_metadata({SHEET_CATEGORIES: json.dumps(categories)})
    )
