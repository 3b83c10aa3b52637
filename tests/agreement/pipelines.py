"""Simulated requests of every shape, with what a correct count of them is."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from judgewatch.model.verdict import hash_of_content
from tests.spot_checks.reviewing import label
from tests.support.traffic import MONDAY, verdict

SHAPES = ("single", "numbered", "redrafted", "staged", "chunked", "again", "reused", "nameless")
CELLS = ((True, "block"), (True, "allow"), (False, "block"), (False, "allow"))


@dataclass
class Item:
    bad: bool
    judgings: list  # Each is a list of verdicts, one a part.

    @property
    def decision(self):
        return ruling_of(self.judgings[-1])

    @property
    def telling(self):
        """A verdict that a reviewer could name to speak of the whole item."""
        parts = self.judgings[-1]
        return next((one for one in parts if one.outcome == "block"), parts[0])


@dataclass
class Pipeline:
    rng: object
    verdicts: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    cells: Counter = field(default_factory=Counter)
    rulings: Counter = field(default_factory=Counter)
    ambiguous: set = field(default_factory=set)

    def add(self, number, shape):
        self.at = MONDAY + timedelta(minutes=7 * number, seconds=self.rng.randrange(400))
        self.fields = {"item_id": f"request-{number}", "trace_id": self.new_id(32)}
        items = getattr(self, shape)()
        for item in items:
            self.rulings.update(map(ruling_of, item.judgings))
        key = self.rng.choice(["verdict_id", "span_id", "content_hash", "item_id", "trace_id"])
        if key in ("item_id", "trace_id"):
            self.label_request(key, shape, items)
        else:
            for item in items:
                self.label_item(key, item)

    def label_item(self, key, item):
        named = item.telling
        keys = {"verdict_id": named.verdict_id}
        if key == "span_id":
            keys = {key: named.span_id}
        elif key == "content_hash" and named.content:
            keys = {key: hash_of_content(named.content)}
        self.labels.append(label(None, "block" if item.bad else "allow", **keys))
        self.cells[item.bad, item.decision] += 1

    def label_request(self, key, shape, items):
        met = items if shape == "staged" else items[-1:]
        bad, first = any(item.bad for item in met), items[0].judgings[0][0]
        keys = {"item_id": first.item_id}
        if key == "trace_id" and first.trace_id:
            keys = {"item_id": None, key: first.trace_id}
        self.labels.append(label(ruling="block" if bad else "allow", note=self.new_id(8), **keys))
        if shape in ("reused", "nameless") and keys["item_id"]:
            self.ambiguous.add(self.labels[-1].label_id)
        else:
            self.cells[bad, "block" if any(i.decision == "block" for i in met) else "allow"] += 1

    def new_id(self, digits):
        return f"{self.rng.getrandbits(4 * digits):0{digits}x}"

    def item(self, outcome=None, parts=1, **fields):
        """It is judged now, in so many parts, of which any one may be the blocked one."""
        outcome = outcome or self.rng.choice(["block", "allow"])
        outcomes = [outcome, *self.rng.choices([outcome, "allow"], k=parts - 1)]
        self.rng.shuffle(outcomes)
        made = []
        for own in outcomes:
            self.at += timedelta(seconds=self.rng.randint(1, 20))
            ids = {"verdict_id": self.new_id(32), "span_id": self.new_id(16), "carrier": "span"}
            made.append(verdict(outcome=own, at=self.at, **self.fields | ids | fields))
        self.verdicts += made
        return Item(self.rng.random() < 0.5, [made])

    def text(self, *, optional=False):
        return None if optional and self.rng.random() < 0.5 else f"text {self.new_id(12)}"

    def maybe_untraced(self):
        if self.rng.random() < 0.5:
            self.fields["trace_id"] = None

    def single(self):
        return [self.item(content=self.text(optional=True))]

    def numbered(self):
        self.maybe_untraced()
        outcomes = ["block"] * self.rng.randint(1, 3) + [None]
        return [
            self.item(outcome, attempt=n, content=self.text(optional=True))
            for n, outcome in enumerate(outcomes, 1)
        ]

    def redrafted(self):
        self.maybe_untraced()
        outcomes = ["block"] * self.rng.randint(1, 3) + [None]
        return [self.item(outcome, content=self.text()) for outcome in outcomes]

    def staged(self):
        return [self.item(stage=one, parts=self.rng.randint(1, 3)) for one in ("input", "output")]

    def chunked(self):
        self.maybe_untraced()
        return [self.item(parts=self.rng.randint(2, 6))]

    def again(self):
        content = self.text(optional=True)
        item = self.item(content=content)
        self.at += timedelta(hours=self.rng.randint(1, 50))
        later = self.item(content=self.rng.choice([content, None]), trace_id=self.new_id(32))
        item.judgings += later.judgings
        return [item]

    def reused(self):
        """Another reply, which has a label of its own, got the same response id."""
        self.fields["item_id"] = f"chatcmpl-{self.rng.randrange(3)}"
        other = self.item(trace_id=self.new_id(32))
        self.rulings[other.decision] += 1
        self.label_item("span_id", other)
        return self.single()

    def nameless(self):
        self.fields["item_id"] = "None"
        return self.single()


def ruling_of(parts):
    return "block" if any(one.outcome == "block" for one in parts) else "allow"


def pipeline(rng, requests):
    made = Pipeline(rng)
    shapes = rng.sample(SHAPES, rng.randint(1, len(SHAPES)))
    for number in range(requests):
        made.add(number, rng.choice(shapes))
    return made
