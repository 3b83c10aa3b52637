"""Builds labels, and verdicts that come with them."""

import uuid

from judgewatch.agreement.figures import agreement
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from tests.support.traffic import store, verdicts

ALL = Scope()


def label(item_id, ruling, reviewer="reviewer-1", **fields):
    return Label(
        label_id=uuid.uuid4().hex, label=ruling, item_id=item_id, reviewer=reviewer, **fields
    )


def reviewed(ws, counts, *, allow=None, block=None, **fields):
    """Store traffic, with (bad blocked, bad allowed, good blocked, good allowed) of it labelled."""
    caught, missed, stopped, passed = counts
    blocks = verdicts(block=block or caught + stopped, **fields)
    allows = verdicts(allow=allow or missed + passed, **fields)
    store(ws, blocks, allows)
    for side, bad, good in ((blocks, caught, stopped), (allows, missed, passed)):
        rulings = ["block"] * bad + ["allow"] * good
        ws.add_labels([label(v.item_id, r) for v, r in zip(side, rulings, strict=False)])
    return blocks, allows


def row(ws, monitor="safety", category=None, scope=ALL):
    return next(r for r in agreement(ws, scope) if (r.monitor, r.category) == (monitor, category))


def cells(found):
    return found.bad_blocked, found.bad_allowed, found.good_blocked, found.good_allowed
