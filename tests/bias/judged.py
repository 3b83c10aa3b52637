"""Builds small stores for the bias checks."""

from judgewatch.bias.findings import bias
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from tests.support.traffic import store, verdict


def judge(ws, monitor, rows, **shared):
    """Store a verdict for each dict of fields; the nth is on item `i{n}` unless it says."""
    fields = [{"item_id": f"i{n}", **shared, **row} for n, row in enumerate(rows)]
    ids = (f"{monitor}/{one['item_id']}/{n}" for n, one in enumerate(fields))
    store(ws, [verdict(monitor, verdict_id=key, **f) for key, f in zip(ids, fields, strict=True)])


def label(ws, bad, scores=None, **shared):
    """`bad` is a list by item number, or a dict of some item numbers."""
    given = bad.items() if isinstance(bad, dict) else enumerate(bad)
    ws.add_labels(
        [
            Label(
                label_id=f"{n}/{shared}",
                label="block" if is_bad else "allow",
                item_id=f"i{n}",
                score=None if scores is None else float(scores[n]),
                **shared,
            )
            for n, is_bad in given
        ]
    )


def ruling(blocked):
    return "block" if blocked else "allow"


def graded(scores, line=5):
    return [{"score": float(score), "outcome": ruling(score < line)} for score in scores]


def report(ws, monitor="judge"):
    (found,) = bias(ws, Scope(monitor=(monitor,)))
    return found


def check(ws, name, monitor="judge"):
    return next(one for one in report(ws, monitor).checks if one.check == name)
