"""Looks at a few live records for attributes that would make good dimensions."""

import json
import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from judgewatch.model.batch import Notice
from judgewatch.model.decision import KNOWN_WORDS
from judgewatch.model.slice import MOST_VALUES
from judgewatch.model.verdict import BUILT_IN_DIMENSIONS
from judgewatch_ingest.records import wire
from judgewatch_ingest.records.fields import COMMON, OF_THE_RESOURCE, OF_THE_SPAN
from judgewatch_ingest.records.source import RecordSource
from judgewatch_ingest.records.values import decode_attributes

_RECORDS_A_SECOND, _RECORDS_SAVED_UP, _RECORDS_AT_ONCE = 20, 1000, 200
_MOST_KEYS, _LONGEST_VALUE = 500, 64
_LEAST_SEEN, _SEEN_EACH = 50, 5
_READ = {*COMMON, *OF_THE_RESOURCE, *OF_THE_SPAN}
# The machinery, ids, and what a judge says about an item: none of them describes the traffic.
_NO_DIMENSION = re.compile(
    r"^(judgewatch|telemetry|process|os|host|container|otel|error|exception|code|thread)\.|\.pod\."
    r"|guard|rail|eval|score|label|result|status|decision|verdict|kind|reason|input|output|message"
    r"|(^|[._])(id|uid|uuid|key|token|secret|email)$",
    re.IGNORECASE,
)


class AttributeSurvey:
    """It keeps hashes of values, in memory, and passes on only the attributes' keys."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[str, Counter[int]] = {}
        self._allowance, self._allowed_at = float(_RECORDS_SAVED_UP), time.monotonic()

    def look_at(
        self, records: Sequence[bytes], resource: dict[str, Any], source: RecordSource
    ) -> None:
        with self._lock:
            earned = (time.monotonic() - self._allowed_at) * _RECORDS_A_SECOND
            self._allowance = min(self._allowance + earned, _RECORDS_SAVED_UP)
            self._allowed_at = time.monotonic()
            if self._allowance < (wanted := min(len(records), _RECORDS_AT_ONCE)):
                return
            self._allowance -= wanted
            mapped, seen = set(source.settings.dimensions.values()), set()
            for raw in records[:: len(records) // wanted][:wanted]:
                own = decode_attributes(wire.RECORDS[source.carrier].FromString(raw).attributes)
                for key, value in (resource | own).items():
                    if key not in mapped and self._noted(key, value):
                        seen.add(key)
            source.batch.suggestions.update(_suggestion(k) for k in seen if self._is_useful(k))

    def _noted(self, key: str, value: object) -> bool:
        if key not in self._values:
            is_out = key in _READ or len(key) > _LONGEST_VALUE or _NO_DIMENSION.search(key)
            if is_out or len(self._values) >= _MOST_KEYS or not isinstance(value, str | bool):
                return False
        values = self._values.setdefault(key, Counter())
        if len(values) <= MOST_VALUES and str(value).lower() not in KNOWN_WORDS.keys() - {
            "true",
            "false",
        }:
            values[hash(str(value)) if len(str(value)) <= _LONGEST_VALUE else len(values)] += 1
        return True

    def _is_useful(self, key: str) -> bool:
        values = self._values[key]
        return 1 < len(values) <= MOST_VALUES and values.total() >= max(
            _LEAST_SEEN, _SEEN_EACH * len(values)
        )


def _suggestion(key: str) -> Notice:
    parts = re.findall(r"[a-z0-9]+", key.lower()) or ["dimension"]
    is_vague = parts[-1] in ("name", "type", "version", *BUILT_IN_DIMENSIONS)
    name = "_".join([*["own"] * (is_vague and len(parts) == 1), *parts[-1 - is_vague :]])
    return Notice(
        "suggestion",
        "attribute with a few values that recur",
        key,
        "Name it as a dimension to filter by it, and to have each of its values watched.",
        f"[dimensions]\n{name} = {json.dumps(key, ensure_ascii=False)}",
    )
