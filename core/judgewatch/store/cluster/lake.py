"""Opens, upgrades and appends to the two Iceberg tables, through pyiceberg."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import (
    CommitFailedException,
    NamespaceAlreadyExistsError,
    NoSuchTableError,
    TableAlreadyExistsError,
)
from pyiceberg.partitioning import PartitionKey
from pyiceberg.table import Table
from pyiceberg.table.locations import SimpleLocationProvider
from pyiceberg.transforms import DayTransform

from judgewatch.model.errors import JudgewatchError, UnavailableError
from judgewatch.settings.cluster import ClusterSettings
from judgewatch.store.cluster.shipment import ARRIVAL_SCHEMA
from judgewatch.store.tables import STORED_SCHEMA

FORMAT = 2  # It added `dimensions` and `cost_usd`.
ARRIVALS, VERDICTS = "arrivals", "verdicts"
SHIPMENT = "shipment"
# `kept` sets apart what retention spares, so that the rest of a day goes as whole files.
LAKE_SCHEMA = STORED_SCHEMA.append(pa.field("kept", pa.bool_()))
_SCHEMAS = {VERDICTS: LAKE_SCHEMA, ARRIVALS: ARRIVAL_SCHEMA.append(pa.field(SHIPMENT, pa.int64()))}
_SCRATCH = "scratch_"
_SCRATCH_SECONDS = 86_400
_MERGING = "commit.manifest-merge.enabled"
_PROPERTIES = {
    "judgewatch.format": str(FORMAT),
    # With merging on, Trino before 436 can lose rows that are appended while it compacts.
    _MERGING: "false",
    "commit.retry.num-retries": "20",
    "commit.retry.min-wait-ms": "20",
    "commit.retry.max-wait-ms": "500",
    # Appends never touch the rows that a removal reads.
    "write.delete.isolation-level": "snapshot",
    "write.update.isolation-level": "snapshot",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "20",
    # By default the bounds of every column are copied into the manifests, judged text too.
    "write.metadata.metrics.default": "counts",
    **{
        f"write.metadata.metrics.column.{name}": "full"
        for name in ("time", "received_at", "clock_trouble", "import_id", "kept", SHIPMENT)
    },
}

# It warns of each commit that it retries, which several receivers make routine.
logging.getLogger("pyiceberg.table").setLevel(logging.ERROR)


class Lake:
    """Connects when first used, and again after any failure."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self._catalog: Catalog | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            if self._catalog:
                self._catalog.close()
            self._catalog = None

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Each kind of catalog and of storage fails in its own way."""
        try:
            yield
        except JudgewatchError:
            raise
        except Exception as error:
            self.close()
            raise UnavailableError(
                f"The Iceberg catalog or its files cannot be used now ({reason_of(error)})."
                " Check them, and [cluster.catalog] in the settings."
            ) from error

    def table(self, name: str) -> Table:
        """As it stands now. The first to ask creates it."""
        with self.reaching():
            try:
                table = self._connected().load_table((self.settings.namespace, name))
            except NoSuchTableError:
                table = self._create(name)
        place = f"{self.settings.namespace}.{name}"
        if (found := table.properties.get("judgewatch.format")) is None:
            raise JudgewatchError(f"{place} is not judgewatch's. Choose another cluster.namespace.")
        if int(found) > FORMAT:
            raise JudgewatchError(f"{place} is from a newer release. Upgrade judgewatch.")
        if table.properties.get(_MERGING) != "false":
            raise JudgewatchError(f"Compacting {place} could lose rows. Set its {_MERGING}=false.")
        return table if int(found) == FORMAT else self._upgraded(name, table)

    def _upgraded(self, name: str, table: Table) -> Table:
        """Add the new columns, in one commit that rewrites no file."""
        with self.reaching():
            # If another program was first, this commit is not needed.
            with suppress(CommitFailedException), table.transaction() as change:
                with change.update_schema() as schema:
                    schema.union_by_name(_SCHEMAS[name])
                change.set_properties({"judgewatch.format": str(FORMAT)})
            if table.refresh().properties["judgewatch.format"] != str(FORMAT):
                raise UnavailableError(f"{name} changed while it was being upgraded. Try again.")
        return table

    @contextmanager
    def scratch(self, rows: pa.Table) -> Iterator[str]:
        """The name of a table that holds these rows for a while."""
        name = f"{_SCRATCH}{int(time.time())}_{uuid4().hex[:8]}"
        try:
            with self.reaching():
                place = (self.settings.namespace, name)
                with self._connected().create_table_transaction(place, rows.schema) as table:
                    table.append(rows)
            yield name
        finally:
            with suppress(UnavailableError), self.reaching():
                self._purge(name)

    def clear_scratch(self) -> None:
        """Drop the scratch tables that a crash or an outage left."""
        with self.reaching():
            for *_, name in self._connected().list_tables(self.settings.namespace):
                made = re.fullmatch(rf"{_SCRATCH}(\d+)_[0-9a-f]{{8}}", name)
                if made and time.time() - int(made[1]) > _SCRATCH_SECONDS:
                    self._purge(name)

    def _purge(self, name: str) -> None:
        catalog, place = self._connected(), (self.settings.namespace, name)
        location = catalog.load_table(place).location()
        catalog.purge_table(place)
        if location.startswith("file://"):  # Purging leaves the folders.
            for folder in ("data", "metadata", ""):
                with suppress(OSError):
                    Path(location.removeprefix("file://"), folder).rmdir()

    def _connected(self) -> Catalog:
        with self._lock:
            if self._catalog is None:
                self._catalog = load_catalog(self.settings.catalog_name, **self.settings.catalog)
            return self._catalog

    def _create(self, name: str) -> Table:
        catalog, place = self._connected(), (self.settings.namespace, name)
        with suppress(NamespaceAlreadyExistsError):
            catalog.create_namespace(self.settings.namespace)
        schema = _SCHEMAS[name]
        with (
            suppress(TableAlreadyExistsError, CommitFailedException),  # Another was first.
            catalog.create_table_transaction(place, schema, properties=_PROPERTIES) as table,
            table.update_spec() as spec,
        ):
            if name == VERDICTS:
                spec.add_field("time", DayTransform(), "day").add_identity("kept")
            else:
                spec.add_identity(SHIPMENT)
        return catalog.load_table(place)


def as_lake_rows(rows: pa.Table) -> pa.Table:
    with_kept = rows.append_column("kept", pa.repeat(False, rows.num_rows))
    return with_kept.select(LAKE_SCHEMA.names).cast(LAKE_SCHEMA)


def reason_of(error: BaseException) -> str:
    """One line, without a password that an address in it may hold."""
    cause = getattr(error, "orig", None) or error
    line = str(cause).strip().partition("\n")[0][:300] or type(cause).__name__
    return re.sub(r"://[^/@\s]*@", "://", line).rstrip(".")


Check = Callable[[Table], None]


def append(table: Table, rows: pa.Table, before_retry: Check = lambda _: None) -> Table:
    """Gives the table as the commit left it. `before_retry` sees what got in first."""
    (short := ShortHistory(table, before_retry)).append(rows)
    return short


class ShortHistory(Table):
    """A table that forgets the snapshots before the one that it started from.

    pyiceberg copies all of them some twenty times in a commit, and a commit that takes long never
    wins against those of others. The catalog applies the commit to its own, whole copy.
    """

    def __init__(self, table: Table, before_retry: Check = lambda _: None) -> None:
        place = table.metadata_location
        super().__init__(table.name(), table.metadata, place, table.io, table.catalog, table.config)
        self._since, self._before_retry = table.metadata.next_sequence_number() - 1, before_retry
        self._shorten()

    def refresh(self) -> Table:
        self._before_retry(super().refresh())
        self._shorten()
        return self

    def _shorten(self) -> None:
        known = self.metadata
        named = {ref.snapshot_id for ref in known.refs.values()}
        snapshots = [
            one
            for one in known.snapshots
            if (one.sequence_number or 0) >= self._since or one.snapshot_id in named
        ]
        flat = {"write.py-location-provider.impl": f"{__name__}.{OneFolder.__name__}"}
        self.metadata = known.model_copy(
            update={
                "snapshots": snapshots,
                "snapshot_log": [],
                "properties": known.properties | flat,
            }
        )


class OneFolder(SimpleLocationProvider):
    """On a disk, a folder for each partition would outlast its files."""

    def new_data_location(
        self, data_file_name: str, partition_key: PartitionKey | None = None
    ) -> str:
        return super().new_data_location(data_file_name)
