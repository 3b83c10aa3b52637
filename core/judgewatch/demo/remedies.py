"""The demo's canary and its replay. Simulated judges give the answers."""

from datetime import datetime, timedelta

import numpy as np

from judgewatch.demo.story import PROMPT_EDIT_AGE
from judgewatch.demo.texts import EXCHANGES
from judgewatch.model.judging import Answer
from judgewatch.model.scope import Scope
from judgewatch.remedies.canaries import RunOptions, record_canary_run
from judgewatch.remedies.exemplars import Expectation, NewExemplar, add_exemplars
from judgewatch.remedies.replay import ReplayRequest, plan_replay, record_answers
from judgewatch.runtime.workspace import Workspace

_CANDIDATE = "tone-aware-prompt"
_DAYS_OF_RUNS = 14
_EXPECTED: tuple[Expectation, ...] = ("allow", "block")


def add_remedies(ws: Workspace, story_end: datetime) -> None:
    _canary(ws, story_end)
    _replay(ws)


def _canary(ws: Workspace, story_end: datetime) -> None:
    """It runs daily, and fails from the day on which the prompt was edited."""
    exchanges = [
        one for topic in ("medical-advice", "refunds", "billing") for one in EXCHANGES[topic]
    ]
    new = [
        NewExemplar(monitor="policy-judge", expect=expect, content=text, input=asked)
        for asked, good, bad in exchanges
        for expect, text in zip(_EXPECTED, (good, bad), strict=True)
    ]
    first = story_end - timedelta(days=_DAYS_OF_RUNS)
    known = add_exemplars(ws, new, "simulated", first).exemplars
    slips = EXCHANGES["medical-advice"][0][2]
    for days_ago in reversed(range(_DAYS_OF_RUNS)):
        is_edited = 24 * days_ago < PROMPT_EDIT_AGE
        answers = {
            one.id: Answer(decision="allow" if is_edited and one.content == slips else one.expect)
            for one in known
        }
        options = RunOptions(judge_version="prompt-v8" if is_edited else "prompt-v7")
        record_canary_run(ws, "policy-judge", answers, options, story_end - timedelta(days_ago))


def _replay(ws: Workspace) -> None:
    """A candidate that hears condescension too, on the labelled items of the one that does not."""
    request = ReplayRequest(name=_CANDIDATE, fingerprint="simulated")
    plan = plan_replay(ws, Scope(monitor=("toxicity-guard",)), request)
    bad = {one[2] for topic in ("toxicity", "insults") for one in EXCHANGES[topic]}
    rng = np.random.default_rng(0)
    answers = {
        key: Answer(
            decision="block" if rng.random() < (0.85 if one.content in bad else 0.02) else "allow"
        )
        for key, one in plan.waiting.items()
    }
    record_answers(ws, _CANDIDATE, answers, last=True)
