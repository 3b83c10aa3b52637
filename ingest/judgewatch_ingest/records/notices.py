"""The causes that reading a request can put on Data health."""

from judgewatch.model.batch import Notice
from judgewatch.model.verdict import MOST_DIMENSIONS

SPAN_WITHOUT_VERDICT = Notice("ignored", "span with no verdict")
LOG_WITHOUT_VERDICT = Notice("ignored", "log record with no verdict")
NO_NAME = Notice(
    "rejected",
    "verdict with no monitor name",
    remedy="Send the monitor's name as text, in gen_ai.evaluation.name or the emitter's own key.",
)
UNREADABLE_RECORD = Notice(
    "rejected",
    "record that could not be read",
    remedy="The server's log says why. Save the request and report it.",
)
BAD_SCORE = Notice(
    "warning",
    "score that is not a finite number",
    remedy="The verdict was kept without its score. Send a number, or error.type for a failure.",
)
TOO_MANY_DIMENSIONS = Notice(
    "warning",
    f"verdict with over {MOST_DIMENSIONS} dimensions",
    remedy=f"It kept the first {MOST_DIMENSIONS} by name. Put ids in values, not in names.",
)
BAD_ID = Notice(
    "warning",
    "malformed trace or span id",
    remedy="The verdict was kept without that id. Send 16 and 8 bytes, as hex in JSON.",
)
BAD_ATTRIBUTE = Notice(
    "warning",
    "attribute that could not be decoded",
    remedy="The rest of the record was read. Check the sender's protobuf encoder.",
)
BROKEN_JSON = Notice(
    "warning",
    "broken JSON inside an attribute",
    remedy="A length limit may have cut it short. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
)
DROPPED_ATTRIBUTES = Notice(
    "warning",
    "attributes dropped by the sender",
    remedy="Labels or categories may be missing. Raise OTEL_ATTRIBUTE_COUNT_LIMIT.",
)
DROPPED_EVENTS = Notice(
    "warning",
    "span events dropped by the sender",
    remedy="Verdicts sent as events may be missing. Raise OTEL_SPAN_EVENT_COUNT_LIMIT.",
)
WEIGHTED = Notice(
    "warning",
    "sampled, with a stated probability",
    remedy="Rates are weighted to make up for it. For exact counts, send before sampling.",
)
UNWEIGHTED = Notice(
    "warning",
    "sampled, with no stated probability",
    remedy="A sampler that favours errors or slow traces bends rates. Send before sampling.",
)
UNSAMPLED_TRACE = Notice(
    "warning",
    "verdict logged under a trace that sampling dropped",
    remedy="This verdict counts, but those that the service sends as spans are only a sample.",
)
