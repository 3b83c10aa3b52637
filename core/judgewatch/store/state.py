"""What people decide: labels, and small records such as batches, deploys and reviews.

It is never joined to the verdicts in SQL, so the two can live in different engines.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any, Generic, TypeVar, cast

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from pydantic import TypeAdapter

from judgewatch.model.batch import Receipt
from judgewatch.model.calendar import now
from judgewatch.model.label import KEYS, Label
from judgewatch.model.text import clean_name, clean_text
from judgewatch.store.changes import Changes
from judgewatch.store.database import Database, Session
from judgewatch.store.dialect import Expression, naive_utc
from judgewatch.store.engine import with_utc
from judgewatch.store.label_identity import identified
from judgewatch.store.tables import LABEL_SCHEMA, labels, records

T = TypeVar("T")


class StateStore:
    def __init__(self, database: Database) -> None:
        self.database = database
        # Hold it to read and then write without another thread coming between.
        self.lock = threading.RLock()
        self.labels = LabelStore(self)
        self._changes: dict[str, Changes] = {}

    def collection(self, kind: str, shape: type[T], *, ticking: bool = False) -> "Collection[T]":
        """Records of one kind. Routines rewrite `ticking` ones, which ends no cached answer."""
        changes = self._changes.setdefault(kind, Changes())
        return Collection(self, kind, _adapter(cast(Any, shape)), changes, ticking)

    @contextmanager
    def changing(
        self, changes: Changes | None = None, *, ticking: bool = False
    ) -> Iterator[Session]:
        """A transaction on the records that `changes` counts, or else on the labels."""
        with self.lock:
            try:
                with self.database.session() as session:
                    yield session
            finally:  # On a full disk a commit may report a failure and yet be stored.
                if not ticking:
                    self.labels.rewrites += changes is None
                    (changes or self.labels.changes).add()


class Collection(Generic[T]):
    """Stored as JSON, so a field added later needs a default, and none may be renamed."""

    def __init__(
        self,
        state: StateStore,
        kind: str,
        shape: TypeAdapter[T],
        changes: Changes,
        ticking: bool,
    ) -> None:
        self._state, self._kind, self._shape = state, kind, shape
        self.changes, self._ticking = changes, ticking

    def get(self, key: str) -> T | None:
        return self._read(records.c.key == key).get(key)

    def all(self, prefix: str = "") -> dict[str, T]:
        """Every record whose key starts with `prefix`, in the order of the keys."""
        return self._read(sa.func.starts_with(records.c.key, prefix))

    def put(self, key: str, value: T) -> None:
        self.put_many({key: value})

    def put_many(self, values: Mapping[str, T], *, delete: Iterable[str] = ()) -> None:
        """Write and delete in one transaction."""
        keys = pa.table({"key": pa.array([*values, *delete], pa.string())})
        if not keys.num_rows:
            return
        bodies = [self._shape.dump_json(value).decode() for value in values.values()]
        with self._state.changing(self.changes, ticking=self._ticking) as session:
            with session.bound("replaced", keys) as replaced:
                is_replaced = records.c.key.in_(sa.select(replaced))
                session.execute(records.delete().where(records.c.kind == self._kind, is_replaced))
            if values:
                rows = {"kind": [self._kind] * len(bodies), "key": list(values), "body": bodies}
                session.append(records, pa.table(rows))

    def update(self, key: str, change: Callable[[T | None], T]) -> T:
        with self._state.lock:
            value = change(self.get(key))
            self.put(key, value)
        return value

    def delete(self, *keys: str) -> None:
        self.put_many({}, delete=keys)

    def _read(self, condition: Expression) -> dict[str, T]:
        self.changes.read()
        query = sa.select(records.c.key, records.c.body).where(records.c.kind == self._kind)
        rows = self._state.database.rows(query.where(condition).order_by(records.c.key))
        return {row["key"]: self._shape.validate_json(row["body"]) for row in rows}


class LabelStore:
    """Every label ever given, oldest first: by `time`, else arrival, then the order of storing."""

    _OLDEST_FIRST = (sa.func.coalesce(labels.c.time, labels.c.received_at), labels.c.sequence)
    _FIELDS = tuple(labels.c[name] for name in Label.__dataclass_fields__)

    def __init__(self, state: StateStore) -> None:
        self._state = state
        self.changes = Changes()
        self.rewrites = 0  # The changes that did more than add labels.

    def add(self, given: Sequence[Label]) -> Receipt:
        return self.put(given)[0]

    def put(self, given: Sequence[Label]) -> tuple[Receipt, list[str]]:
        """Store all but repeats, and list the id under which each given label is now held."""
        with self._state.lock:
            arrival, stored = now(), self.related(given)
            held = identified(list(map(_cleaned, given)), stored, arrival)
            taken, new = {label.label_id for label in stored}, []
            for label in held:
                if label.label_id not in taken:
                    taken.add(label.label_id)
                    new.append(label)
            # One that also came live is no longer the import's, so an undo leaves it.
            live = {label.label_id for label in held if not label.import_id}
            ids = [x.label_id for x in stored if x.import_id and x.label_id in live]
            with self._state.changing(None if ids else self.changes) as session:
                last = session.execute(sa.select(sa.func.max(labels.c.sequence))).scalar() or 0
                rows = [_row(x, arrival, sequence) for sequence, x in enumerate(new, last + 1)]
                session.append(labels, pa.Table.from_pylist(rows, LABEL_SCHEMA))
                if ids:
                    its = labels.update().where(labels.c.label_id.in_(ids))
                    session.execute(its.values(import_id=None))
        return Receipt(len(new), len(given) - len(new)), [label.label_id for label in held]

    def related(self, given: Sequence[Label]) -> list[Label]:
        """The stored labels that share an id or a key with any of these."""
        self.changes.read()
        names = ("label_id", *KEYS)
        keys = {clean_name(key) for x in given for name in names if (key := getattr(x, name))}
        table = pa.table({"key": pa.array(list(keys), pa.string())})
        with self._state.database.session() as session, session.bound("sought", table) as sought:
            shares = sa.or_(*(labels.c[name].in_(sa.select(sought)) for name in names))
            query = sa.select(*self._FIELDS).where(shares).order_by(*self._OLDEST_FIRST)
            return [Label(**row) for row in with_utc(session.arrow(query)).to_pylist()]

    def sign(self, pairs: Sequence[tuple[Label, Label]]) -> None:
        """Give the first label of each pair the reviewer and the id of the second."""
        if not pairs:
            return
        rows = [{"old": a.label_id, "new": b.label_id, "reviewer": b.reviewer} for a, b in pairs]
        with (
            self._state.changing() as session,
            session.bound("signed", pa.Table.from_pylist(rows)) as signed,
        ):
            named = labels.update().where(labels.c.label_id == signed.c.old)
            session.execute(named.values(label_id=signed.c.new, reviewer=signed.c.reviewer))

    def frame(self) -> pd.DataFrame:
        self.changes.read()
        return self._state.database.frame(sa.select(labels).order_by(*self._OLDEST_FIRST))

    def history(self) -> list[Label]:
        self.changes.read()
        rows = self._state.database.rows(sa.select(*self._FIELDS).order_by(*self._OLDEST_FIRST))
        return [Label(**row) for row in rows]

    def remove(self, label_ids: Sequence[str]) -> int:
        with self._state.changing() as session:
            return session.change(labels.delete().where(labels.c.label_id.in_(label_ids)))


def _cleaned(label: Label) -> Label:
    changes: dict[str, Any] = {}
    for name, value in vars(label).items():
        if isinstance(value, str):
            clean = (clean_text(value) if name == "note" else clean_name(value)) or None
            if clean != value:
                changes[name] = clean
    return replace(label, **changes) if changes else label


def _row(label: Label, arrival: datetime, sequence: int) -> dict[str, Any]:
    return vars(label) | {
        "time": label.time and naive_utc(label.time),
        "received_at": naive_utc(label.received_at or arrival),
        "sequence": sequence,
    }


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
