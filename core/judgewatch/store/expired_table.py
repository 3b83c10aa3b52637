"""The table of what retention has removed. `expired` reads and writes it."""

import sqlalchemy as sa

from judgewatch.store.tables import ROLLED_BY, metadata, verdicts

EXPIRED_KEYS = (
    *ROLLED_BY,
    *("source_monitor", "source_categories", "charted_monitor", "charted_categories"),
    *("decision", "outcome", "stated", "error_type", "weight"),
)

expired_counts = sa.Table(
    "expired_counts",
    metadata,
    *(sa.Column(name, verdicts.c[name].type) for name in EXPIRED_KEYS),
    sa.Column("threshold", sa.Double),  # The one that the settings gave at the removal.
    sa.Column("side", sa.Integer),  # Of the score: 1 over, -1 under, 0 with no threshold.
    sa.Column("imports", sa.String),  # Those that hold these verdicts, with commas between.
    # Whether the monitor went on to judge the same item again, and whether this version did.
    sa.Column("superseded", sa.Boolean),
    sa.Column("superseded_in_version", sa.Boolean),
    sa.Column("minute", sa.BigInteger),  # From the epoch.
    sa.Column("verdicts", sa.BigInteger),
    sa.Column("is_part", sa.Boolean),  # Another verdict stands for the same judging.
)
