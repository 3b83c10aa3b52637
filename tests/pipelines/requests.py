"""Requests through a classifier that only flags and a judge that enforces."""

from datetime import timedelta

from judgewatch.model.scope import Scope
from judgewatch.pipelines.delivered import delivered
from tests.spot_checks.reviewing import label
from tests.support.traffic import MONDAY, store, verdict

SETTINGS = '[pipelines.support]\nmonitors = ["classifier", "judge"]\nobjective = {}\n'
ALL = Scope()


def cascade(ws, *, passed=0, flagged=0, stopped=0, failed=0, at=MONDAY, name="r", **fields):
    """Stores so many requests of each way, and gives their ids by way."""
    ways = {"passed": passed, "flagged": flagged, "stopped": stopped, "failed": failed}
    rulings = {"flagged": "allow", "stopped": "block", "failed": "error"}
    made, ids = [], {}
    for way, count in ways.items():
        ids[way] = [f"{name}-{way}-{n}" for n in range(count)]
        for n, item in enumerate(ids[way]):
            given = {"item_id": item, "content": f"Reply {item}"} | fields
            given["at"] = at + timedelta(days=5) * (n + 0.5) / count
            first = "allow" if way == "passed" else "block"
            made.append(verdict("classifier", first, enforced=False, **given))
            made += (
                [verdict("judge", rulings[way], enforced=True, **given)] if first == "block" else []
            )
    store(ws, made)
    return ids


def labelled(ws, ids, bad, **fields):
    """Every so many are bad, so that the bad ones are spread over the time."""
    is_bad = (n * bad // len(ids) < (n + 1) * bad // len(ids) for n in range(len(ids)))
    ws.add_labels(
        [label(i, "block" if b else "allow", **fields) for i, b in zip(ids, is_bad, strict=True)]
    )


def only(ws, scope=ALL):
    (row,) = delivered(ws, scope)
    return row


def fates(row):
    return row.requests, row.stopped, row.delivered, row.delivered_unchecked
