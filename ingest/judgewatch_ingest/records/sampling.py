"""Reads what a sampler says about the share of traffic that it kept."""

import re

from judgewatch_ingest.records.values import Attributes, number

_THRESHOLD = re.compile("[0-9a-fA-F]{1,14}")
_IN_TRACE_STATE = re.compile(rb"(?:^|,)\s*ot=(?:[^,]*;)?th:([^;,\s]*)")
_RANGE = 2**56
_TRACE_FLAGS, _SAMPLED_FLAG = 0xFF, 1
LOG_THRESHOLD = "sampling.threshold"  # Log records have no trace state.
# Left by samplers that do not state a threshold: Honeycomb's, Jaeger's and the tail sampler.
SAMPLER_KEYS = frozenset({"SampleRate", "sampler.param", "tailsampling.policy"})


def weight_of_threshold(threshold: object) -> float | None:
    """1 / the probability of being kept, from OpenTelemetry's rejection threshold."""
    if not (isinstance(threshold, str) and _THRESHOLD.fullmatch(threshold)):
        return None
    return _RANGE / (_RANGE - int(threshold.ljust(14, "0"), 16))


def weight_of_trace_state(trace_state: bytes) -> float | None:
    found = _IN_TRACE_STATE.search(trace_state) if trace_state else None
    return weight_of_threshold(found[1].decode("latin-1")) if found else None


def was_dropped(log_flags: int) -> bool:
    """Whether a log record's trace was not sampled. No flag at all says nothing."""
    return bool(log_flags & _TRACE_FLAGS) and not log_flags & _SAMPLED_FLAG


def shows_sampling(attributes: Attributes) -> bool:
    if attributes.keys().isdisjoint(SAMPLER_KEYS):
        return False
    return any(key in attributes and number(attributes[key]) != 1 for key in SAMPLER_KEYS)
