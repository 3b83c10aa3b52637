"""Records who else sent a row that an import brought, so that undoing the import keeps it.

A row carries the import that first brought it. A later import, or live traffic, that holds it too
leaves a claim, and inherits the row when that import is undone.
"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from judgewatch.store.database import Database, Session
from judgewatch.store.dialect import Expression
from judgewatch.store.engine import Queries
from judgewatch.store.tables import import_claims

# The claimant for live traffic. It sorts after every import's number, so it inherits last.
LIVE = "live"
_c = import_claims.c


def claim(local: Session, repeated: Sequence[pa.Table], import_id: str | None) -> None:
    """`repeated` have the id and then the `import_id` of stored rows that have come again."""
    claimant = import_id or LIVE
    for rows in repeated:
        ids = rows.column(0).filter(pc.not_equal(rows["import_id"], claimant))
        if len(ids):
            with local.bound("repeated", pa.table({"id": ids})) as sent:
                known = sa.select(_c.row_id).where(_c.import_id == claimant)
                new = sa.select(sa.select(sent).except_(known).subquery(), sa.literal(claimant))
                local.execute(import_claims.insert().from_select(["row_id", "import_id"], new))


def heirs(local: Database, import_id: str) -> dict[str, pa.Table]:
    """The ids of the rows that each other claimant would inherit, were they this import's."""
    first = sa.select(_c.row_id, sa.func.min(_c.import_id).label("heir"))
    with local.session() as session:
        rows = session.arrow(first.where(_c.import_id != import_id).group_by(_c.row_id))
    return {
        heir: rows.filter(pc.equal(rows["heir"], heir)).select(["row_id"])
        for heir in pc.unique(rows["heir"]).to_pylist()
    }


def count_claimed(session: Queries, key: sa.Column[str], among: Expression, ids: pa.Table) -> int:
    with session.bound("claimed", ids) as claimed:
        count = sa.select(sa.func.count()).select_from(key.table)
        return int(session.tuples(count.where(among, key.in_(sa.select(claimed))))[0][0])


def hand_over(
    session: Queries, key: sa.Column[str], among: Expression, to: dict[str, pa.Table]
) -> None:
    for heir, ids in to.items():
        with session.bound("claimed", ids) as claimed:
            its = sa.update(key.table).where(among, key.in_(sa.select(claimed)))
            session.change(its.values(import_id=None if heir == LIVE else heir))
