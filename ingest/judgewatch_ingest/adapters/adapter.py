"""The interface of an adapter, which reads one emitter's verdicts from records."""

from collections.abc import Callable, Set
from dataclasses import dataclass

from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.source import Carrier

# Given a scope's name and a record's marks: its attribute keys, an event's name, and "key=value"
# for each of `KIND_KEYS`.
Claim = Callable[[str, Set[str]], bool]
EVERY_CARRIER: tuple[Carrier, ...] = ("span", "event", "log")


@dataclass(frozen=True, eq=False)
class Adapter:
    """Reads one emitter's verdicts.

    `claims` spares most records from being decoded, so more marks must never make it false.
    `read` returns True if the record is dealt with, and False to offer it to later adapters too.
    """

    claims: Claim
    read: Callable[[Record], bool]
    carriers: tuple[Carrier, ...] = ("span",)
    span_names: frozenset[str] = frozenset()  # Spans to claim whatever their marks.
    # Given a claimed span's name and marks: True only if `read` would find nothing in it.
    rules_out: Callable[[str, Set[str]], bool] | None = None


def any_mark(*wanted: str) -> Claim:
    return lambda _scope, marks: not marks.isdisjoint(wanted)


def claimants(
    adapters: list[Adapter], carrier: Carrier, scope: str, marks: Set[str], name: str | None = None
) -> list[Adapter]:
    return [
        one
        for one in adapters
        if carrier in one.carriers and (one.claims(scope, marks) or name in one.span_names)
    ]
