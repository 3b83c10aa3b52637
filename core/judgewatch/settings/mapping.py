"""How a monitor's own words, scores and names are read."""

from typing import Literal, Self

from pydantic import model_validator

from judgewatch.model.decision import Decision
from judgewatch.model.text import unquoted
from judgewatch.settings.base import Moment, Section, Word

CategoryKind = Literal["segment", "finding"]


class ThresholdChange(Section):
    since: Moment
    threshold: float


class MonitorMapping(Section):
    block_labels: tuple[Word, ...] = ()
    allow_labels: tuple[Word, ...] = ()
    error_labels: tuple[Word, ...] = ()
    # A score at the threshold is blocked when higher is worse, and allowed when higher is better.
    threshold: float | None = None
    threshold_changes: tuple[ThresholdChange, ...] = ()
    direction: Literal["higher_is_better", "higher_is_worse"] | None = None
    category_kind: CategoryKind | None = None
    aliases: tuple[str, ...] = ()
    category_aliases: dict[str, str] = {}

    def label_meanings(self) -> dict[str, Decision]:
        sides: dict[Decision, tuple[str, ...]] = {
            "block": self.block_labels,
            "allow": self.allow_labels,
            "error": self.error_labels,
        }
        listed = {word: decision for decision, words in sides.items() for word in words}
        return {unquoted(word): decision for word, decision in listed.items()} | listed

    def category_name(self, name: str) -> str:
        return self.category_aliases.get(name, name)

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        words = [*set(self.block_labels), *set(self.allow_labels), *set(self.error_labels)]
        if twice := sorted({word for word in words if words.count(word) > 1}):
            raise ValueError(
                f"{twice[0]!r} is in more than one of block_labels, allow_labels and error_labels;"
                " keep it in one"
            )
        if (self.threshold is not None or self.threshold_changes) and self.direction is None:
            raise ValueError(
                'a threshold needs direction = "higher_is_better" or "higher_is_worse"'
            )
        if chained := sorted(set(self.category_aliases) & set(self.category_aliases.values())):
            raise ValueError(
                f"category_aliases has {chained[0]!r} as both an old and a new name;"
                " point each old name straight at today's name"
            )
        return self
