"""[[decide]] tables, which add to a monitor's section and so can be pasted into any file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from judgewatch.model.judging import Direction
from judgewatch.settings.base import Section, Word

UNCHOSEN = "?"


def _chosen(remedy: str) -> BeforeValidator:
    def check(value: object) -> object:
        if value == UNCHOSEN:
            raise ValueError(f'replace "{UNCHOSEN}" with {remedy}')
        return value

    return BeforeValidator(check)


_Side = Annotated[Literal["block", "allow", "error"], _chosen('"block", "allow" or "error"')]


class Decide(Section):
    monitor: str
    labels: dict[Word, _Side] = {}
    threshold: Annotated[float | None, _chosen("the judge's own threshold, without quotes")] = None
    direction: Annotated[Direction | None, _chosen('"higher_is_better" or "higher_is_worse"')] = (
        None
    )

    def added_to(self, section: dict[str, Any]) -> dict[str, Any]:
        """A monitor's section as TOML gave it, with these keys too."""
        merged = dict(section)
        for word, side in self.labels.items():
            listed = merged.get(key := f"{side}_labels", [])
            if isinstance(listed, list):  # Anything else is refused with the section.
                merged[key] = [*listed, word]
        for key, value in (("threshold", self.threshold), ("direction", self.direction)):
            if value is not None and merged.setdefault(key, value) != value:
                raise ValueError(
                    f"[[decide]] gives {self.monitor!r} the {key} {value!r}, but it has"
                    f" {merged[key]!r} already; keep one"
                )
        return merged


class Decisions(Section):
    decide: tuple[Decide, ...] = ()

    def added_to(self, document: dict[str, Any]) -> dict[str, Any]:
        monitors = document.get("monitors", {})
        if not (self.decide and isinstance(monitors, dict)):
            return document
        merged = dict(monitors)
        for one in self.decide:
            if isinstance(section := merged.get(one.monitor, {}), dict):
                merged[one.monitor] = one.added_to(section)
        return document | {"monitors": merged}
