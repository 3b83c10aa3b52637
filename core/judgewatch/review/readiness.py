"""Has a large store's review ready, since its first computation reads every verdict."""

from judgewatch.model.scope import Scope
from judgewatch.rates.catalog import catalog
from judgewatch.review.weekly import weekly_review
from judgewatch.runtime.workspace import Workspace


def prepare_the_review(ws: Workspace) -> None:
    if catalog(ws).is_large:
        weekly_review(ws, Scope())
