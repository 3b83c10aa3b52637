"""Which monitors send one item id for unrelated texts?"""

from dataclasses import dataclass
from datetime import datetime

from judgewatch.health.queries import reused_ids
from judgewatch.model.scope import EVERYTHING
from judgewatch.rates.recent import newest_of_all
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.workspace import Workspace

CAUSE = "item id that is missing, or shared by unrelated texts"
REMEDY = (
    "They count as separate items, but a label that gives only this id cannot be placed. Send"
    " an id of your own for each request, in judgewatch.item_id."
)
_SEARCHED = 50_000


@dataclass(frozen=True)
class ReusedIds:
    monitor: str
    ids: int
    last_at: datetime


def monitors_reusing_ids(ws: Workspace) -> list[ReusedIds]:
    """Among the newest verdicts, so that the warning ends some time after the sender is mended."""

    def compute() -> list[ReusedIds]:
        newest = newest_of_all(ws, EVERYTHING, _SEARCHED)
        return [ReusedIds(**row) for row in reused_ids(ws.verdicts, newest)]

    return ws.cache.get("reused ids", compute, MINUTE)
