"""Writes the settings lines that would decide a verdict, and sees when they have been applied."""

import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from judgewatch.model.batch import Notice
from judgewatch.model.text import clean_name
from judgewatch.settings.decide import UNCHOSEN
from judgewatch.settings.emitters import VerdictSource
from judgewatch.settings.load import toml_key, toml_string
from judgewatch.settings.mapping import MonitorMapping
from judgewatch.settings.schema import Settings

_BLANK = toml_string(UNCHOSEN)


def lines_to_decide(monitor: str, labels: Sequence[str], known: MonitorMapping) -> str:
    """Lines for a monitor's unknown labels or, without any, for its bare scores.

    They do not load until a person has filled them in: a guess would give a wrong rate.
    """
    if labels:
        unchosen = {clean_name(label).lower(): UNCHOSEN for label in labels}
        return lines_with_sides(monitor, unchosen, "  # Replace each ? with block, allow or error.")
    lines = [*_heading(monitor), f"threshold = {_BLANK}  # The judge's own, as a number."]
    if known.direction is None:
        lines.append(f"direction = {_BLANK}  # higher_is_better or higher_is_worse.")
    return "\n".join([*lines, ""])


def lines_with_sides(monitor: str, sides: Mapping[str, str], comment: str = "") -> str:
    labels = (f"labels.{toml_key(word)} = {toml_string(side)}" for word, side in sides.items())
    return "\n".join([*_heading(monitor, comment), *labels, ""])


def _heading(monitor: str, comment: str = "") -> list[str]:
    return [f"[[decide]]{comment}", f"monitor = {toml_string(monitor)}"]


def is_answered(notice: Notice, settings: Settings) -> bool:
    """Whether the settings now speak of what a notice found no mapping for."""
    try:
        lines = tomllib.loads(notice.settings_lines)
    except tomllib.TOMLDecodeError:  # Cut short when it was stored.
        lines = {}
    wanted = [one.get("source", {}) for one in lines.get("monitors", {}).values()]
    if (asked := lines.get("decide")) and not wanted:
        return all(_is_decided(one, settings) for one in asked)
    return any(
        notice.subject.lower() in _names(monitor, one.source)
        or any(_reads_the_same(one.source, source) for source in wanted)
        for monitor, one in settings.monitors.items()
        if one.source
    )


def _is_decided(asked: dict[str, Any], settings: Settings) -> bool:
    rules = settings.monitor(settings.monitor_name(asked["monitor"]))
    if "labels" in asked:
        return set(asked["labels"]) <= rules.label_meanings().keys()
    return rules.threshold is not None


def _names(monitor: str, source: VerdictSource) -> set[str]:
    return {name.lower() for name in (monitor, source.name, *source.where.values()) if name}


def _reads_the_same(source: VerdictSource, wanted: dict[str, Any]) -> bool:
    places = {wanted.get("label"), wanted.get("score")} - {None}
    is_its_name = source.name in (None, wanted.get("name", source.name))
    return is_its_name and not places.isdisjoint((source.label, source.score))
