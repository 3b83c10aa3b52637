"""Which column holds which field."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from judgewatch.model.errors import UsageError
from judgewatch.model.verdict import FIELD_OF_COLUMN, FIELDS, MONITOR_HEADERS
from judgewatch_ingest.files.findings import UnsettledError, shown
from judgewatch_ingest.files.formats.chunk import column_key

# Columns whose name says which side `true` is on.
TRUE_BLOCKS = "blocked is_blocked flagged is_flagged unsafe is_unsafe failed is_bad denied"
TRUE_ALLOWS = "allowed is_allowed passed pass safe is_safe is_good approved"

# A field's own name comes first, then these, a rank at a time. Ranks are parted by "|".
VERDICT_FIELDS = {
    "decision": f"verdict ruling judgment judgement | label gen_ai.evaluation.score.label"
    f" result action {TRUE_BLOCKS} {TRUE_ALLOWS} | judge_label judge_decision judge_verdict",
    **{column: FIELDS[name].synonyms for column, name in FIELD_OF_COLUMN.items()},
    "date": "day",
}
_KEYS = {
    name: VERDICT_FIELDS[name]
    for name in ("item_id", "trace_id", "span_id", "verdict_id", "content_hash", "category", "date")
}
UNSETTABLE = {"verdict_id", "item_id", "trace_id", "span_id"}
LABEL_FIELDS = _KEYS | {
    "label": f"human_label gold_label ground_truth truth gold ruling annotation"
    f" | decision verdict judgment judgement result {TRUE_BLOCKS} {TRUE_ALLOWS}",
    "reviewer": "annotator rater labeler labeller reviewed_by reviewer_id reviewer_name"
    " annotator_id | author",
    "monitor": MONITOR_HEADERS,
    "time": "timestamp datetime reviewed_at labeled_at labelled_at | updated_at | created_at",
    "note": "notes comment comments | reason rationale",
    "score": "human_score rating",
    "origin": "",
    "batch_id": "",
    "probability": "",
    "overall_probability": "",
    "stratum": "",
    "blind": "",
    "settles": "",
    "label_id": "",
    "received_at": "",
}


@dataclass(frozen=True)
class Vocabulary:
    file: str
    fields: Mapping[str, str]
    chosen: Mapping[str, str]  # The user's own choices, by field.
    values: Mapping[str, str] = field(default_factory=dict)  # Fields that no column is read for.
    human: Sequence[str] = ()  # Columns that are no field's, whatever their names.

    def __post_init__(self) -> None:
        for name in self.chosen.keys() - self.fields.keys():
            raise _no_such_field("--map FIELD=COLUMN", name, self.fields)
        for name in self.values.keys() - self.fields.keys():
            raise _no_such_field("--set FIELD=VALUE", name, self.fields)
        for name in self.values.keys() & UNSETTABLE:
            raise UsageError(f"Each row has its own {name}. Name its column with --map.")
        for name in filter(self.chosen.get, self.values):
            raise UsageError(f"{name} has both a column and a value. Drop its --map or its --set.")

    def known_keys(self) -> set[str]:
        names = [*self.fields, *" ".join(self.fields.values()).split(), *self.chosen.values()]
        return set(map(column_key, [*names, *self.human])) - {""}

    def match(self, headers: Iterable[str]) -> dict[str, str]:
        """Give each field its column. Two columns with an equal claim are the user's to settle."""
        by_key: dict[str, list[str]] = {}
        for header in headers:
            by_key.setdefault(column_key(header), []).append(header)
        found = {}
        for name, column in self.chosen.items():
            if column and (fitting := by_key.get(column_key(column))):
                found[name] = self._only(name, [column] if column in fitting else fitting)
        for column in (*found.values(), *self.human):
            by_key.pop(column_key(column), None)
        for name, synonyms in self.fields.items():
            is_settled = name in self.chosen or name in self.values
            for rank in [] if is_settled else [name, *synonyms.split("|")]:
                if fitting := [
                    h for word in rank.split() for h in by_key.get(column_key(word), [])
                ]:
                    found[name] = self._only(name, fitting)
                    break
        # Beside a better key, a bare `id` is more likely the row's own number.
        bare_id = "item_id" not in self.chosen and column_key(found.get("item_id", "")) == "id"
        if bare_id and found.keys() & {"trace_id", "span_id", "verdict_id"}:
            del found["item_id"]
        return found

    def require(self, found: Mapping[str, str], headers: Sequence[str], *needs: str) -> None:
        """Each need is a list of fields, parted by spaces, of which one will do."""
        for name, column in self.chosen.items():
            if column and name not in found:
                raise self._ask(f"there is no column {shown(column)}", name, headers)
        for need in map(str.split, needs):
            if {*found, *self.values}.isdisjoint(need):
                raise self._ask(f"no column for {' or '.join(need)}", need[0], headers)

    def _only(self, name: str, fitting: Sequence[str]) -> str:
        if len(fitting) > 1:
            raise self._ask(f"more than one column could be {name}", name, fitting)
        return fitting[0]

    def _ask(self, problem: str, name: str, headers: Sequence[str]) -> UnsettledError:
        whole = ", or pass --monitor NAME for the whole file" if name == "monitor" else ""
        return UnsettledError(
            f"{self.file}: {problem}. It has {listed(headers)}."
            f" Rename the right one, or name it with --map {name}=COLUMN{whole}.",
            "columns",
            tuple(headers),
        )


def listed(headers: Sequence[str]) -> str:
    return ", ".join(shown(header.strip()) for header in headers[:40])


def _no_such_field(flag: str, name: str, fields: Mapping[str, str]) -> UsageError:
    close = get_close_matches(name, fields, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Use {', '.join(fields)}."
    return UsageError(f"{flag}: there is no field {shown(name)}. {hint}")
