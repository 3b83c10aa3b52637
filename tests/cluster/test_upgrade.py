from contextlib import closing

import pyarrow as pa

from judgewatch.cluster.collecting import collect_once
from judgewatch.model.calendar import now
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import verdict_table
from judgewatch.settings.load import load_settings
from judgewatch.store.cluster import lake
from judgewatch.store.cluster import store as cluster_store
from judgewatch.store.cluster.inbox import ship
from judgewatch.store.dialect import naive_utc
from judgewatch.store.tables import verdicts
from tests.admin.test_upgrade import NEW_COLUMNS
from tests.support.traffic import opened, store, verdict


def test_the_first_formats_tables_and_uncounted_shipments_are_kept(cluster, monkeypatch):
    folder, as_lake_rows = cluster.folder("server"), lake.as_lake_rows
    settings = load_settings(folder / "judgewatch.toml").cluster
    with monkeypatch.context() as patch:
        patch.setattr(lake, "FORMAT", 1)
        patch.setitem(lake._PROPERTIES, "judgewatch.format", "1")
        patch.setattr(cluster_store, "as_lake_rows", lambda r: as_lake_rows(r).drop(NEW_COLUMNS))
        for name, schema in lake._SCHEMAS.items():
            patch.setitem(lake._SCHEMAS, name, schema.empty_table().drop(NEW_COLUMNS).schema)
        with opened(folder) as ws, closing(lake.Lake(settings)) as old:
            store(ws, [verdict(content="counted")])
            rows = verdict_table([verdict(content="shipped")]).drop(NEW_COLUMNS)
            rows = rows.append_column("received_at", [[naive_utc(now())]])
            ship(old, rows.append_column("enclosure", pa.nulls(1, pa.string())))
    with opened(folder) as ws:
        collect_once(ws, ws.cluster)
        store(ws, [verdict(content="new", cost_usd=0.5)])
        with ws.verdicts.database.session() as session:
            found = session.tuples(ws.verdicts.select(Scope(), *verdicts.c["content", "cost_usd"]))
        assert dict(found) == {"counted": None, "shipped": None, "new": 0.5}
        assert ws.verdicts.counts(Scope())["allowed"].sum() == 3
