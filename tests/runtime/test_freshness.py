"""Whatever happens in whatever order, no answer is older than the manual's rule allows."""

import math
import random
from collections import defaultdict
from datetime import timedelta

import pyarrow as pa
import pytest

from judgewatch.admin import imports
from judgewatch.agreement.figures import agreement
from judgewatch.bias.findings import bias
from judgewatch.causes.baselines import exclude_window, remove_excluded_window
from judgewatch.causes.deploys import record_deploy
from judgewatch.incidents.check import run_check
from judgewatch.incidents.triage import act_on_incident, handled_incidents
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import verdict_table
from judgewatch.rates.catalog import catalog
from judgewatch.rates.rates import rates
from judgewatch.review.notes import add_note
from judgewatch.review.weekly import weekly_review
from judgewatch.runtime.cache import Cache
from judgewatch.runtime.client import LocalClient
from judgewatch.runtime.recall import recall, renew_pages, renew_slow_answers
from judgewatch.runtime.wire import plain
from judgewatch.store.changes import Changes, Seen
from tests.runtime.clock import as_large_and_served
from tests.support.traffic import HOUR, configure, store, verdict, verdicts

# The rule, in the manual's own figures. `AT_ONCE` is for what only people change.
AT_ONCE, A_MINUTE, FIFTEEN_MINUTES = math.inf, 60, 900
FALLEN = "fallen"  # Has a history, and an incident. The others get live verdicts.


def by_monitor(rows, limit, part=lambda row: row):
    return [((row.monitor, limit), part(row)) for row in rows]


def of_incident(one):
    found = one.incident
    return found.id, found.kind, found.started_at, found.cause.kind, one.handling


def of_review(review):
    """A row of the scorecard has both counts and agreement."""
    return [
        ((None, AT_ONCE), (review.notes, review.labels_done)),
        ((FALLEN, A_MINUTE), [item.key for item in review.agenda if item.topic == "incident"]),
        *by_monitor(review.scorecard, A_MINUTE, lambda row: (row.verdicts, row.block_rate)),
        *by_monitor(review.scorecard, FIFTEEN_MINUTES, lambda row: (row.recall, row.labels)),
    ]


# Each cuts an answer into parts, by the monitor that they are about and the age that is allowed.
QUESTIONS = {
    rates: lambda rows: by_monitor(rows, A_MINUTE),
    catalog: lambda held: [((name, A_MINUTE), True) for name in held.choices["monitor"]],
    agreement: lambda rows: by_monitor(rows, FIFTEEN_MINUTES),
    bias: lambda reports: by_monitor(reports, FIFTEEN_MINUTES),
    handled_incidents: lambda found: [
        ((one.incident.monitor, A_MINUTE), of_incident(one)) for one in found
    ],
    weekly_review: of_review,
}


# What happens between the askings of each, in a shuffled order. The costly ones get less.
TRAFFIC = "live_verdicts wait wait "
HAPPENINGS = {
    rates: TRAFFIC + "import_verdicts undo settings",
    catalog: TRAFFIC * 5 + "import_verdicts undo",
    agreement: TRAFFIC * 2 + "label label import_verdicts undo settings",
    bias: TRAFFIC + "wait label settings",
    handled_incidents: TRAFFIC + "deploy comment exclusion exclusion",
    weekly_review: TRAFFIC + "note label",
}


class Day:
    """Things that happen to a served store, and the questions that check it after each."""

    def __init__(self, ws, monkeypatch, seed):
        self.ws, self.rng, self.at = ws, random.Random(seed), now() - 9 * HOUR
        self.items, self.imports, self.window, self.edits = [], [], None, 0
        self.truth = {}  # Each question's answer without a cache, since the last write.
        self.arrived = defaultdict(lambda: -math.inf)  # Each monitor's newest live verdict.
        self.week = ws.settings.calendar.week_name(self.at)
        hours = [self.at - n * HOUR for n in range(-8, 8 * 24)]
        store(ws, *(verdicts(15, 5 * (at < self.at), at=at, monitor=FALLEN) for at in hours))
        store(ws, self.some("live"))
        self.clock = as_large_and_served(ws, monkeypatch)
        run_check(ws)

    def some(self, monitor):
        outcomes = self.rng.choices(["allow", "block", "fine"], k=12)
        found = [verdict(monitor, outcome, self.at) for outcome in outcomes]
        self.items += [one.item_id for one in found]
        return found

    def live_verdicts(self):
        monitor = self.rng.choice(["live", f"new-{len(self.arrived)}"])
        store(self.ws, self.some(monitor))
        self.arrived[monitor] = self.clock.seconds

    def wait(self):
        """To just before, or just at, the moment when some live verdicts must show."""
        present, limit = self.clock.seconds, self.rng.choice(self.limits)
        due = min((at + limit for at in self.arrived.values() if at + limit > present), default=0)
        self.clock.seconds = max(due - self.rng.choice([0, 1]), present + 1)
        if self.rng.random() < 0.15:
            renew_slow_answers(self.ws)
            renew_pages(self.ws)

    def label(self):
        rulings = zip(self.rng.sample(self.items, 4), ["allow", "block"] * 2, strict=True)
        self.ws.add_labels([Label(label_id=item, label=x, item_id=item) for item, x in rulings])

    def undo(self):
        if not self.imports:
            self.import_verdicts()
        imports.undo_import(self.ws, self.imports.pop())

    def import_verdicts(self):
        self.imports.append(name := imports.begin_import(self.ws, "verdicts", ["file.csv"]))
        table = verdict_table(self.some(self.rng.choice(["live", "imported"])))
        table = table.append_column("earlier_id", pa.nulls(len(table), pa.string()))
        imports.store_verdicts(self.ws, name, table, [], [])
        imports.finish_import(self.ws, name, 0, [])

    def settings(self):
        self.edits += 1
        side = ["allow", "block"][self.edits % 2]
        configure(self.ws, f'[monitors.live]\n{side}_labels = ["fine"]')

    def note(self):
        add_note(self.ws, f"Note {self.rng.random()}", "decision", week=self.week)

    def deploy(self):
        record_deploy(self.ws, f"v{self.rng.random()}", self.at - timedelta(minutes=5), FALLEN)

    def comment(self):
        for one in self.afresh(handled_incidents)[:1]:
            act_on_incident(self.ws, one.incident.id, "comment", text=str(self.rng.random()))

    def exclusion(self):
        if self.window:
            self.window = remove_excluded_window(self.ws, self.window.id) and None
        else:
            self.window = exclude_window(self.ws, self.at - HOUR, now(), "A load test", FALLEN)

    def arguments(self, question):
        return {catalog: (), weekly_review: (Scope(), self.week)}.get(question, (Scope(),))

    def afresh(self, question):
        kept, self.ws.cache = self.ws.cache, Cache(self.ws.verdicts)
        try:
            return question(self.ws, *self.arguments(question))
        finally:
            self.ws.cache = kept

    def due(self, question, answer):
        """The parts of an answer that the rule no longer lets be out of date."""
        parts = defaultdict(list)
        for (monitor, limit), part in QUESTIONS[question](answer):
            if self.clock.seconds - self.arrived[monitor] >= limit:
                parts[monitor, limit].append(plain(part, self.ws.settings.calendar))
        return parts

    def check(self, question):
        """Ask as a page does, or as the API does, or both."""
        if question not in self.truth:
            self.truth[question] = self.afresh(question)
        arguments = self.arguments(question)
        for is_page in self.rng.choice([[True], [False], [True, False]]):
            if is_page:
                answer = recall(LocalClient(self.ws), question, *arguments)[0]
            else:
                answer = question(self.ws, *arguments)
            expected = self.due(question, self.truth[question])
            assert self.due(question, answer) == expected, f"{question.__name__} is too old"

    def follow(self, question):
        self.limits = [FIFTEEN_MINUTES] if question in (agreement, bias) else [A_MINUTE]
        self.limits += [FIFTEEN_MINUTES] * (question is weekly_review)
        names = HAPPENINGS[question].split()
        self.check(question)
        for name in self.rng.sample(names, len(names)):
            getattr(self, name)()
            if name != "wait":
                self.truth.clear()
            self.check(question)


def test_no_answer_is_older_than_the_rule_allows(ws, monkeypatch):
    day = Day(ws, monkeypatch, seed=1)
    for question in QUESTIONS:
        day.follow(question)


@pytest.mark.parametrize(
    ("question", "fault"),
    [
        (agreement, (Changes, "read", lambda self: self.count)),
        (catalog, (Seen, "oldest", lambda self, other: other)),
    ],
    ids=["edits go unnoticed", "a nested answer's age is lost"],
)
def test_a_broken_cache_is_found_out(ws, monkeypatch, question, fault):
    monkeypatch.setattr(*fault)
    day = Day(ws, monkeypatch, seed=1)
    with pytest.raises(AssertionError, match="too old"):
        for _ in range(5):
            day.follow(question)
