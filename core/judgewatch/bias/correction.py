"""A check before the correction for the number of checks, and that correction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from judgewatch.bias.results import TITLES, Check, CheckName, Example, Figure
from judgewatch.bias.stats.multiplicity import holm
from judgewatch.stats.means import Flags, Floats

ERROR_RATE = 0.05
MAX_EXAMPLES = 5
_EXAMPLE_CHARS = 600
# Self-preference rests on the fewest labels, the bad ones. It gets half the error rate, and
# the seven other tested checks share the rest.
_SHARES: dict[CheckName, float] = {"self_preference": 7.0}


@dataclass(frozen=True, kw_only=True)
class Claim:
    """Something that a check would say if it held."""

    kind: str
    sentence: str
    figure: Figure
    advice: str
    examples: Callable[[], tuple[Example, ...]] = tuple
    p_value: float = 1.0
    matters: bool = True  # Whether it is large enough to act on.
    in_part: bool = False  # Of one category: unsaid if the same holds of the whole.


@dataclass
class Draft:
    check: CheckName
    claims: list[Claim] = field(default_factory=list)  # The most telling first.
    warning: Claim | None = None
    figures: list[Figure] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    otherwise: str | None = None  # The sentence if no claim holds.
    headline: Figure | None = None  # And its figure.
    settled: bool = False  # Whether the data suffice to say that nothing was found.

    def lacks(self, what: str) -> "Draft":
        self.needs.append(what)
        return self

    def saw(self, sentence: str, figure: Figure, settled: bool = True) -> None:
        """Record a measurement. The first that settles the check is its headline."""
        self.figures.append(figure)
        if self.otherwise is None or (settled and not self.settled):
            self.otherwise, self.headline, self.settled = sentence, figure, settled

    def p_value(self, claim: Claim) -> float:
        return min(1.0, claim.p_value * len(self.claims)) if claim.matters else 1.0


def conclude(drafts: Sequence[Draft]) -> tuple[Check, ...]:
    """Bonferroni within a check, then weighted Holm over the checks that could be made."""
    tested = [draft for draft in drafts if draft.claims]
    raw = [min(map(draft.p_value, draft.claims)) for draft in tested]
    adjusted = holm(raw, [_SHARES.get(draft.check, 1.0) for draft in tested])
    p_values = {draft.check: p for draft, p in zip(tested, adjusted, strict=True)}
    return tuple(_conclude(draft, p_values.get(draft.check)) for draft in drafts)


def _conclude(draft: Draft, p_value: float | None) -> Check:
    needs = " ".join(draft.needs) or None
    check = Check(
        check=draft.check,
        title=TITLES[draft.check],
        status="none_found" if draft.settled else "too_little_data",
        sentence=draft.otherwise or "Not checked.",
        size=draft.headline.value if draft.headline else None,
        unit=draft.headline.unit if draft.headline else None,
        p_value=p_value,
        needs=needs,
        figures=tuple(draft.figures),
    )
    if p_value is not None and p_value <= ERROR_RATE:
        # The strongest claim holds. Another must pass the strictest bar that Holm ever sets.
        bar = max(min(map(draft.p_value, draft.claims)), ERROR_RATE / 14)
        first, *others = (claim for claim in draft.claims if draft.p_value(claim) <= bar)
        whole = {claim.kind for claim in (first, *others) if not claim.in_part}
        also = tuple(c.sentence for c in others if not (c.in_part and c.kind in whole))
        return replace(_stating(check, first), status="finding", also=also)
    return replace(_stating(check, draft.warning), status="warning") if draft.warning else check


def _stating(check: Check, claim: Claim) -> Check:
    return replace(
        check,
        kind=claim.kind,
        sentence=claim.sentence,
        size=claim.figure.value,
        unit=claim.figure.unit,
        advice=claim.advice,
        examples=claim.examples(),
    )


def examples(
    rows: pd.DataFrame,
    note: str | Callable[[pd.Series], str],
    where: Flags | None = None,
    highest: Floats | None = None,
) -> Callable[[], tuple[Example, ...]]:
    """A few rows: the first, or those with the highest values. Read only if their claim holds."""

    def read() -> tuple[Example, ...]:
        order = np.arange(len(rows)) if highest is None else np.argsort(-highest, kind="stable")
        chosen = order if where is None else order[where[order]]
        few = (row for _, row in rows.iloc[chosen[:MAX_EXAMPLES]].iterrows())
        return tuple(_example(row, note if isinstance(note, str) else note(row)) for row in few)

    return read


def _example(row: pd.Series, note: str) -> Example:
    known = row.dropna()
    return Example(
        note=note,
        item_id=known.get("item_id"),
        time=known["time"].to_pydatetime() if "time" in known else None,
        decision=known["decision"],
        score=known.get("score"),
        generator_model=known.get("generator_model"),
        explanation=_short(known.get("explanation")),
        content=_short(known.get("content")),
        trace_id=known.get("trace_id"),
        span_id=known.get("span_id"),
    )


def _short(text: str | None) -> str | None:
    return text[:_EXAMPLE_CHARS] + "…" if text and len(text) > _EXAMPLE_CHARS else text
