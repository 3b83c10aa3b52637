"""OpenLIT's guard events. Its scores are ordinary evaluation results."""

from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.fields import amount, categories, stage
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import text, word

_EVENT = "guard.evaluation"
_ENFORCES: dict[str | None, bool] = {"deny": True, "redact": True, "warn": False}


def _read(record: Record) -> bool:
    if record.name != _EVENT:
        return False
    get = record.attrs.get
    if verdict := record.draft("openlit", get("guard.name")):
        verdict.outcome = word(get("guard.action"))
        verdict.enforced = _ENFORCES.get(verdict.outcome)
        verdict.score = record.score(get("guard.score"), verdict.monitor)
        verdict.categories = categories((word(get("guard.classification")) or "").split(", "))
        verdict.explanation = text(get("guard.explanation"))
        verdict.stage = stage(get("guard.phase"))
        verdict.latency_ms = amount(get("guard.latency_ms"))
        record.add(verdict)
    return True


ADAPTER = Adapter(any_mark(_EVENT), _read, ("event",))
