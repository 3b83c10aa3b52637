"""Random verdicts to compare with."""

from collections.abc import Sequence

import pandas as pd
import sqlalchemy as sa

from judgewatch.model.decision import Decision
from judgewatch.model.scope import Scope
from judgewatch.store.dialect import shuffled
from judgewatch.store.items import request_id
from judgewatch.store.tables import verdicts
from judgewatch.store.verdicts import VerdictStore, in_category
from judgewatch.themes.traits import COLUMNS

MOST_READ = 1500


def at_random(
    store: VerdictStore, scope: Scope, decisions: Sequence[Decision], segments: Sequence[str] = ()
) -> pd.DataFrame:
    """At most one of each request: the tests take items to be independent."""
    v = verdicts.c
    query = store.select(store.whole(scope), request_id(verdicts).label("item_id"), *v[*COLUMNS])
    query = query.where(v.decision.in_(decisions))
    if segments:
        query = query.where(sa.or_(*map(in_category, segments)))
    rows = store.database.frame(query.order_by(shuffled(v.verdict_id)).limit(MOST_READ))
    return rows.drop_duplicates("item_id")
