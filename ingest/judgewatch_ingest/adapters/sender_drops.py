"""The log record or span in which judgewatch's own sender says how many verdicts it lost."""

from judgewatch.model.batch import Notice
from judgewatch_ingest.adapters.adapter import Adapter, any_mark
from judgewatch_ingest.records.record import Record
from judgewatch_ingest.records.values import number, word

_EVENT = "judgewatch.sender.dropped"
_COUNT, _REASON = "judgewatch.dropped.count", "judgewatch.dropped.reason"
_MOST = 10**12
_LOST = Notice(
    "warning",
    "verdict lost by its sender",
    remedy="They are in no count or rate. The service's own log says when they were lost.",
)


def _read(record: Record) -> bool:
    if record.name != _EVENT:
        return False
    count = number(record.attrs.get(_COUNT))
    if count is not None and 1 <= count <= _MOST:
        service = record.source.defaults.get("service", "a service with no name")
        reason = word(record.attrs.get(_REASON)) or "no reason given"
        record.was_read = True
        record.source.count(_LOST, f"{service}: {reason}", int(count))
    return True


ADAPTER = Adapter(any_mark(_COUNT), _read, ("log", "span"))
