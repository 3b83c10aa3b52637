"""Would several judges together do better than one?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal

import pandas as pd

from judgewatch.agreement.labelled import reviewed_verdicts
from judgewatch.model.errors import UsageError
from judgewatch.model.scope import Scope
from judgewatch.model.text import counted, percent, percent_range
from judgewatch.rates.series import one_sided_monitors
from judgewatch.remedies.contenders import Contender, contender
from judgewatch.remedies.shared_labels import SharedLabels, shared_labels
from judgewatch.remedies.stats.panel import (
    Quality,
    majority_blocks,
    majority_size,
    quality,
    veto_blocks,
)
from judgewatch.runtime.cache import MINUTE
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings

NO_PANEL = (
    "No two monitors share labelled items. Send a second judge's verdicts under the same item"
    " ids, or try one with `judgewatch replay`, and label some of the items."
)
_LEAST_SHARED = 0.5  # Of a monitor's labelled items, to join a better labelled one's panel.


@dataclass(frozen=True, kw_only=True)
class RuleRow(Quality):
    rule: Literal["majority", "veto"]
    votes: int  # Allows that the majority needs, or blocks that the veto needs.
    missing_counts_as: Literal["block", "allow"]
    members: tuple[str, ...]

    @property
    def title(self) -> str:
        if self.rule == "veto":
            return f"Veto by {self.votes}"
        return f"Majority (allow needs {self.votes} of {len(self.members)})"


@dataclass(frozen=True, kw_only=True)
class JudgeRow(Quality):
    judge: str
    missing: int  # Errors, undecided and absent verdicts, which its own figures leave out.


@dataclass(frozen=True, kw_only=True)
class Panel:
    members: tuple[str, ...]
    sentence: str
    items: int
    bad_items: int
    labels_of: str
    mean_recall: float | None
    judges: tuple[JudgeRow, ...]
    rules: tuple[RuleRow, ...]
    notes: tuple[str, ...]


@operation
def panels(ws: Workspace, scope: Scope, members: tuple[str, ...] = ()) -> list[Panel]:
    """The panel of the members named, else one for each group of monitors with shared labels."""
    groups = member_groups(ws, scope, members)
    found = (ws.cache.get(("panel", *one), partial(_panel, ws, one), MINUTE) for one in groups)
    return [panel for panel in found if panel]


@operation(route="panel")
def panel_rules(ws: Workspace, scope: Scope, member: tuple[str, ...] = ()) -> list[RuleRow]:
    return [rule for panel in panels(ws, scope, member) for rule in panel.rules]


@operation(route="panel/judges")
def panel_judges(ws: Workspace, scope: Scope, member: tuple[str, ...] = ()) -> list[JudgeRow]:
    return [judge for panel in panels(ws, scope, member) for judge in panel.judges]


def member_groups(ws: Workspace, scope: Scope, members: Sequence[str]) -> list[list[Contender]]:
    if not (members or len(scope.monitor) > 1):
        groups = monitor_groups(ws, scope)
        return [[Contender(name, scope.only(name)) for name in names] for names in groups]
    named = [contender(ws, scope, name) for name in (*scope.monitor, *members)]
    judges = list({one.name: one for one in named}.values())
    if len(judges) < 2:
        raise UsageError("A panel needs two judges or more. Name another with --member.")
    return [judges]


@operation
def monitor_groups(ws: Workspace, scope: Scope) -> list[tuple[str, ...]]:
    """The groups that hold a monitor in scope, the best labelled first."""
    wanted, anyone = set(map(ws.settings.monitor_name, scope.monitor)), scope.only()
    groups = ws.cache.get(("panel groups", anyone), lambda: _groups(ws, anyone), MINUTE)
    return [group for group in groups if not wanted or wanted & set(group)]


def _groups(ws: Workspace, scope: Scope) -> list[tuple[str, ...]]:
    reviewed, one_sided = reviewed_verdicts(ws, scope), one_sided_monitors(ws)
    labelled = reviewed[reviewed["status"] == "counted"].groupby("monitor")["item_id"]
    items = {name: set(rows.tolist()) for name, rows in labelled if name not in one_sided}
    left = sorted(items, key=lambda name: -len(items[name]))
    groups = []
    while left:
        first, *rest = left
        group = [first]
        for name in rest:
            shares = len(items[first] & items[name]) >= _LEAST_SHARED * len(items[name])
            if shares and not any(_ask_differently(ws.settings, name, one) for one in group):
                group.append(name)
        left = [name for name in rest if name not in group]
        if len(group) > 1:
            groups.append(tuple(sorted(group)))
    return groups


def _ask_differently(settings: Settings, *names: str) -> bool:
    one, other = map(settings.monitor, names)
    if one.policy_group and other.policy_group and one.policy_group != other.policy_group:
        return True
    return any(
        rules.peers is not None and name not in map(settings.monitor_name, rules.peers)
        for rules, name in ((one, names[1]), (other, names[0]))
    )


def _panel(ws: Workspace, contenders: Sequence[Contender]) -> Panel | None:
    shared = shared_labels(ws, contenders)
    if shared.items.empty:
        return None
    members = tuple(shared.decisions.columns)
    blocks, allows = shared.says("block"), shared.says("allow")
    if absent := [name for name in members if shared.decisions[name].isna().all()]:
        raise UsageError(
            f"{', '.join(absent)} judged none of the labelled items that the others share, so these"
            " judges make no panel. Leave it out, or try it on them with `judgewatch replay`."
        )
    judges = tuple(_judge_row(shared, name, blocks[name], allows[name]) for name in members)
    majority = RuleRow(
        **vars(quality(majority_blocks(allows.to_numpy()), shared.bad, shared.weights)),
        rule="majority",
        votes=majority_size(len(members)),
        missing_counts_as="block",
        members=members,
    )
    vetoes = [
        RuleRow(
            **vars(quality(veto_blocks(blocks.to_numpy(), votes), shared.bad, shared.weights)),
            rule="veto",
            votes=votes,
            missing_counts_as="allow",
            members=members,
        )
        for votes in range(1, len(members) + 1)
    ]
    recalls = [judge.recall.estimate for judge in judges if judge.recall]
    mean_recall = fmean(recalls) if recalls else None
    return Panel(
        members=members,
        sentence=_sentence(majority, vetoes[0], mean_recall),
        items=len(shared.items),
        bad_items=int(shared.bad.sum()),
        labels_of=shared.labels_of,
        mean_recall=mean_recall,
        judges=judges,
        rules=(majority, *vetoes),
        notes=(*_notes(shared, judges), *shared.notes),
    )


def _judge_row(shared: SharedLabels, name: str, blocks: pd.Series, allows: pd.Series) -> JudgeRow:
    decided = (blocks | allows).to_numpy()
    found = quality(
        blocks.to_numpy()[decided],
        shared.bad[decided],
        None if shared.weights is None else shared.weights[decided],
        guided_sampling=name == shared.guide,
    )
    return JudgeRow(**vars(found), judge=name, missing=int((~decided).sum()))


def _sentence(majority: RuleRow, veto: RuleRow, mean_recall: float | None) -> str:
    bad = majority.bad_blocked + majority.bad_allowed
    if not bad:
        return "None of the shared labelled items is bad, so what a panel would catch is unknown."
    if not (majority.recall and veto.recall and veto.false_block_rate and mean_recall is not None):
        return (
            f"Of {counted(bad, 'labelled bad item')}, the majority blocks"
            f" {majority.bad_blocked:,} and a veto by any one judge {veto.bad_blocked:,}."
        )
    return (
        f"These {len(majority.members)} judges catch {percent(mean_recall)} of bad items on"
        f" average, and their majority {percent(majority.recall.estimate)}"
        f" ({percent_range(majority.recall)}). A veto by any one catches"
        f" {percent(veto.recall.estimate)} and blocks"
        f" {percent(veto.false_block_rate.estimate)} of good items."
    )


def _notes(shared: SharedLabels, judges: Sequence[JudgeRow]) -> list[str]:
    missing, votes = sum(judge.missing for judge in judges), shared.decisions.size
    notes = [
        f"Counts are of {counted(len(shared.items), 'labelled item')}, {shared.bad.sum():,} of them"
        " bad. Percentages estimate the traffic that the judges share, with 95% intervals.",
        "A missing verdict (an error, undecided or never sent) acts as a block in the majority and"
        " as an allow in a veto, and is left out of a single judge's figures. "
        + (f"{missing:,} of {votes:,} are missing." if missing else "None is missing."),
    ]
    if shared.weights is not None and shared.weights.max() > 1.01 * shared.weights.min():
        notes.append(f"Labels are weighted for how they were sampled from {shared.labels_of}.")
    return notes
