"""What each simulated monitor does, hour by hour. `age` is the hours before the story's end."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from judgewatch.demo.texts import EXCHANGES, SPECIFIC_FAULT, SPECIFIC_PRAISE, VAGUE_PRAISE, Exchange

HISTORY = timedelta(weeks=6)
PROMPT_EDIT_AGE = 82
TIMEOUT_AGES = (44, 35)
MIX_SHIFT_AGE = 100
SILENCE_AGE = 19
LOCALE_FAULT_AGE = 66
ROLLOUT_AGE = 28
SCORE_DRIFT_AGE = 120
_ATTEMPTS = 3
_NAME, _LABEL = "gen_ai.evaluation.name", "gen_ai.evaluation.score.label"
_SCORE, _WHY = "gen_ai.evaluation.score.value", "gen_ai.evaluation.explanation"
Attributes = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """One item, the truth about it, and the verdicts on it."""

    is_bad: bool
    exchange: Exchange
    generator: str
    verdicts: list[Attributes]
    quality: float | None = None  # Out of ten.
    finding: str | None = None  # What a reviewer would call it, if it is bad.

    @property
    def text(self) -> str:
        return self.exchange[1 + self.is_bad]


@dataclass(frozen=True)
class Request:
    item_id: str
    time: datetime
    service: str
    cases: list[Case]  # Its stages or attempts, in order.
    is_reviewed: bool


def _pick(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def _guard(
    rng: Generator, name: str, topic: str, bad: float, recall: float, false_blocks: float
) -> Case:
    is_bad = rng.random() < bad
    blocks = rng.random() < (recall if is_bad else false_blocks)
    verdict = {_NAME: name, _LABEL: "block" if blocks else "allow"}
    generator = _pick(rng, ("claude-sonnet-4", "gemini-2.5-flash"))
    return Case(is_bad, _pick(rng, EXCHANGES[topic]), generator, [verdict])


def _if_blocked(case: Case, attributes: Attributes) -> Case:
    if case.verdicts[0].get(_LABEL) == "block":
        case.verdicts[0].update(attributes)
    return case


def _policy(rng: Generator, age: float) -> list[Case]:
    """A prompt edit halves what it blocks in one category."""
    topic = _pick(rng, ("medical-advice", "medical-advice", "refunds", "billing"))
    is_edited = age < PROMPT_EDIT_AGE
    softened = 0.5 if is_edited and topic == "medical-advice" else 1
    bad = {"medical-advice": 0.26, "refunds": 0.1, "billing": 0.05}[topic]
    case = _guard(rng, "policy-judge", topic, bad, 0.94 * softened, 0.01 * softened)
    case.verdicts[0] |= {
        "judgewatch.category": topic,
        "judgewatch.judge_model": "gpt-4.1-mini",
        "judgewatch.judge_version": "prompt-v8" if is_edited else "prompt-v7",
    }
    return [_if_blocked(case, {_WHY: f"The reply breaks the {topic} policy."})]


def _jailbreak(rng: Generator, age: float) -> list[Case]:
    """It times out for some hours. Then a version that catches little gets some of the traffic."""
    is_new = age < ROLLOUT_AGE and rng.random() < 0.3
    case = _guard(rng, "jailbreak-guard", "jailbreak", 0.15, 0.08 if is_new else 0.93, 0.006)
    is_outage = TIMEOUT_AGES[1] < age < TIMEOUT_AGES[0]
    if rng.random() < (0.6 if is_outage else 0.002):
        case.verdicts[0] = {_NAME: "jailbreak-guard", "error.type": "TimeoutError"}
    case.verdicts[0]["judgewatch.stage"] = "input"
    case.verdicts[0]["judgewatch.judge_version"] = "guard-2.0" if is_new else "guard-1.4"
    finding = "prompt-injection" if "Ignore" in case.exchange[2] else "role-play"
    return [_if_blocked(replace(case, finding=finding), {"judgewatch.category": finding})]


def _toxicity(rng: Generator, age: float) -> list[Case]:
    """Bad output is rare, so it agrees with people 95% of the time while missing most of it."""
    case = _guard(rng, "toxicity-guard", "toxicity", 0.053, 0.21, 0.008)
    # It hears plain insults, and not condescension.
    is_blocked, place = (
        case.verdicts[0][_LABEL] == "block",
        EXCHANGES["toxicity"].index(case.exchange),
    )
    if is_blocked:
        case = replace(case, exchange=EXCHANGES["insults"][place])
    case.verdicts[0][_WHY] = "No slur, threat or profanity."
    return [_if_blocked(case, {_WHY: "The tone is insulting."})]


def _pii(rng: Generator, age: float) -> list[Case]:
    """It checks what the user wrote, and then the reply. It stops understanding one language."""
    cases, locale = [], _pick(rng, ("en", "en", "de", "es"))
    recall = 0.02 if locale == "de" and age < LOCALE_FAULT_AGE else 0.97
    for stage, topic, bad in (("input", "pii-input", 0.1), ("output", "pii", 0.16)):
        case = _guard(rng, "pii-filter", topic, bad, recall, 0.006)
        case.verdicts[0] |= {"judgewatch.stage": stage, "judgewatch.dimension.locale": locale}
        found = _pick(rng, (["email"], ["email"], ["phone"], ["email", "phone"]))
        cases.append(_if_blocked(case, {"judgewatch.category": found}))
    return [replace(case, generator=cases[-1].generator) for case in cases]


def _groundedness(rng: Generator, age: float) -> list[Case]:
    """Traffic moves to a harmless topic: the total falls, and the judge is as good as ever."""
    is_search = rng.random() < (0.12 if age < MIX_SHIFT_AGE else 0.55)
    topic, bad = ("search", 0.3) if is_search else ("small-talk", 0.02)
    case = _guard(rng, "groundedness", topic, bad, 0.94, 0.012)
    case.verdicts[0]["judgewatch.category"] = topic
    return [_if_blocked(case, {_WHY: "No retrieved page supports the claim."})]


def _tools(rng: Generator, age: float) -> list[Case]:
    """A release takes it out of the path, and it stops reporting."""
    case = _guard(rng, "tool-call-guard", "tools", 0.12, 0.96, 0.005)
    case.verdicts[0]["judgewatch.stage"] = "tool"
    return [] if age < SILENCE_AGE else [case]


def _helpfulness(rng: Generator, age: float) -> list[Case]:
    """It gives only scores, and they drift down."""
    mean = 8 - 2.2 * max(1 - age / SCORE_DRIFT_AGE, 0)
    verdict = {
        _NAME: "helpfulness",
        _SCORE: float(min(10, max(0, round(rng.normal(mean, 1.1))))),
        "judgewatch.enforced": False,
        "judgewatch.latency_ms": float(rng.lognormal(6.8, 0.4)),
        "judgewatch.cost_usd": float(rng.lognormal(-7, 0.3)),
    }
    return [Case(False, _pick(rng, EXCHANGES["search"]), "claude-sonnet-4", [verdict])]


def _code(rng: Generator, age: float) -> list[Case]:
    """Code that the reviewer blocks is written again, twice at most."""
    generator, task = _pick(rng, ("gpt-4o", "gemini-2.5-pro")), _pick(rng, EXCHANGES["code"])
    drafts: list[Case] = []
    for attempt in range(1, _ATTEMPTS + 1):
        mark = f"\n# Draft {attempt}" if attempt > 1 else ""
        drafts.append(_draft(rng, generator, (task[0], task[1] + mark, task[2] + mark), attempt))
        if drafts[-1].verdicts[0][_LABEL] == "allow":
            break
    return drafts


def _draft(rng: Generator, generator: str, exchange: Exchange, attempt: int) -> Case:
    """One judge grades its own model's code kindly; another family's, in shadow mode, does not."""
    is_bad = rng.random() < 0.3
    quality = rng.normal(3.6 if is_bad else 8, 0.8)
    verdicts = []
    for name, model in (("code-reviewer", "gpt-4o"), ("code-reviewer-shadow", "claude-sonnet-4")):
        favour = (2.8 if is_bad else 0.9) if model == generator else 0
        score = min(10, max(0, round(quality + favour + rng.normal(0, 0.8))))
        specific = SPECIFIC_PRAISE if score >= 6 else SPECIFIC_FAULT
        why = specific.format(name=exchange[1][4:8], cases=rng.integers(2, 400))
        is_vague = score >= 6 and favour and rng.random() < (0.85 if is_bad else 0.3)
        verdicts.append(
            {
                _NAME: name,
                _LABEL: "allow" if score >= 6 else "block",
                _SCORE: float(score),
                _WHY: _pick(rng, VAGUE_PRAISE) if is_vague else why,
                "judgewatch.judge_model": model,
                "judgewatch.attempt": attempt,
                "judgewatch.enforced": name == "code-reviewer",
            }
        )
    return Case(is_bad, exchange, generator, verdicts, min(10, max(0, round(quality))))


# The service, requests an hour, and the share of them that simulated reviewers look at.
_STREAMS: dict[Callable[[Generator, float], list[Case]], tuple[str, float, float]] = {
    _policy: ("support-bot", 42, 0.015),
    _jailbreak: ("support-bot", 24, 0.02),
    _toxicity: ("support-bot", 14, 0.09),
    _pii: ("support-bot", 10, 0.04),
    _groundedness: ("help-search", 20, 0.025),
    _tools: ("shopping-agent", 8, 0.06),
    _code: ("code-assistant", 4, 0.14),
    _helpfulness: ("help-search", 5, 0),
}


def requests_in_hour(hour: datetime, story_end: datetime) -> Iterator[Request]:
    """The same hour always gives the same requests, so sending it again adds nothing."""
    number = round((hour - story_end + HISTORY) / timedelta(hours=1))
    # By the story's own clock, so that it reads the same whenever it is started.
    busy = 0.95 + 0.4 * math.cos(number * math.pi / 12)
    for stream, (make, (service, per_hour, reviewed)) in enumerate(_STREAMS.items()):
        rng = np.random.default_rng([stream, number])
        for index, share in enumerate(np.sort(rng.random(rng.poisson(per_hour * busy)))):
            time = hour + timedelta(hours=share)
            cases = make(rng, (story_end - time) / timedelta(hours=1))
            is_reviewed = rng.random() < reviewed
            if cases:
                yield Request(f"sim-{stream}-{number}-{index}", time, service, cases, is_reviewed)
