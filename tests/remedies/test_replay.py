import signal
import subprocess
import sys
from importlib import import_module

import pytest

from judgewatch.model.scope import Scope
from judgewatch.remedies.replayed import replayed_verdicts
from tests.remedies.items import four_counts, judged
from tests.support.commands import eventually, run, run_json
from tests.support.traffic import opened

KNOWING = """
    asked, broken = [], set()
    def judge(item):
        print("chatter")
        asked.append(item["item_id"])
        if item["item_id"] in broken:
            raise ConnectionError("quota")
        return {"decision": "block" if "bad" in item["content"] else "allow",
                "explanation": "saw 4111"}
    def score(item):
        asked.append(item["item_id"])
        return 0.9 if "bad" in item["content"] else 0.1
"""


@pytest.fixture
def filled(data):
    with opened(data) as ws:
        judged(
            ws, ["safety"], (10, "bad", "b"), (10, "bad", "a"), (20, "good", "a"), (270, None, "a")
        )
    return data


@pytest.fixture
def module(judge_module):
    return judge_module(KNOWING)


def replay(data, judge, *flags, expect=0):
    return run_json("replay", "--data", data, "--judge", judge, "--name=v2", *flags, expect=expect)


def test_a_replay_resumes_retries_errors_and_leaves_rates_alone(filled, module):
    rates = run_json("rates", "--data", filled)
    assert replay(filled, f"{module}:judge", "--limit", 1)["remaining"] == 39
    team = import_module(module)
    team.broken.add("bad-a-1" if team.asked == ["bad-a-0"] else "bad-a-0")
    failed = replay(filled, f"{module}:judge", "--workers", 4, expect=1)
    assert (failed["errors"], failed["allowed"], failed["remaining"]) == (1, 20, 1)
    assert run_json("compare", "safety", "v2", "--data", filled)["second"]["bad_unchecked"] == 1
    team.broken.clear()
    assert replay(filled, f"{module}:judge")["blocked"] == 20
    assert replay(filled, f"{module}:judge")["asked"] == 0
    assert (len(team.asked), len(set(team.asked))) == (41, 40)
    assert run_json("rates", "--data", filled) == rates

    found = run_json("compare", "safety", "replay:v2", "--data", filled)
    assert (found["outcome"], four_counts(found["first"])) == ("better", [10, 10, 0, 20])
    assert found["recall"]["first"] == pytest.approx(10 / 110)
    assert found["block_rate"]["second"] == pytest.approx(110 / 310)
    assert found["differences"][0]["second_explanation"] == "saw 4111"
    rules = run_json("panel", "--data", filled, "--member", "safety", "--member", "v2")
    assert [rule["bad_blocked"] for rule in rules] == [20, 20, 10]


def test_a_name_never_mixes_two_judges(filled, module):
    replay(filled, f"{module}:judge")
    flags = ("replay", "--data", filled, "--name=v2", "--judge")
    assert "--restart" in run(*flags, f"{module}:score", expect=2).stderr
    run(*flags, f"{module}:typo", "--restart", expect=2)
    assert run_json("replay", "--list", "--data", filled)[0]["blocked"] == 20
    assert replay(filled, f"{module}:score", "--restart", "--limit", 3)["undecided"] == 3
    assert "3 answers" in run("replay", "--delete", "v2", "--data", filled).stdout
    assert run_json("replay", "--list", "--data", filled) == []


def test_a_new_threshold_needs_no_new_calls(filled, module):
    assert replay(filled, f"{module}:score", "--judge-model", "other-1")["undecided"] == 40
    assert run_json("compare", "safety", "v2", "--data", filled)["outcome"] == "unknown"
    flags = ("replay", "--data", filled, "--name=v2", "--judge", f"{module}:score")
    assert "--direction" in run(*flags, "--threshold=0.5", expect=2).stderr
    again = replay(filled, f"{module}:score", "--threshold=0.5", "--direction=higher_is_worse")
    assert (again["asked"], again["blocked"], again["judge_model"]) == (0, 20, "other-1")


def test_a_random_sample_gives_the_block_rate_and_two_candidates_compare(filled, module):
    assert replay(filled, f"{module}:judge", "--sample", 100)["asked"] == 100
    sampled = import_module(module).asked
    share = sum("bad" in item for item in sampled) / 100
    replay(filled, f"{module}:judge")
    assert run_json("compare", "safety", "v2", "--data", filled)["block_rate"]["second"] == share
    run("replay", "--data", filled, "--judge", f"{module}:judge")
    same = run_json("compare", f"{module}:judge", "v2", "--data", filled)
    assert (same["items"], same["differing"], same["outcome"]) == (40, 0, "no_clear_difference")


def test_content_kept_for_blocks_alone_cannot_stand_for_the_traffic(data, module):
    with opened(data) as ws:
        judged(ws, ["safety"], (10, "bad", "b"))
        judged(ws, ["safety"], (10, "bad", "a"), (10, "good", "a"), content=None)
    said = run("replay", "--data", data, "--judge", f"{module}:judge", "--name=v2").stderr
    assert "20 items with no stored content" in said
    found = run_json("compare", "safety", "v2", "--data", data)
    assert (found["recall"], found["block_rate"], found["labelled"]) == (None, None, 10)


def test_a_judge_that_is_down_stops_the_replay_early(filled, endpoint):
    endpoint.replies = [(500, b"", {})]
    result = run("replay", "--data", filled, "--judge", endpoint.url, expect=1)
    assert "20 calls failed: The endpoint answered 500" in result.stderr
    run("replay", "--data", filled, "--judge", endpoint.url, expect=1)
    assert len({body for _, body in endpoint.seen}) == 40


def test_explanations_are_redacted_and_the_bias_checks_get_the_answers(filled, module):
    (filled / "judgewatch.toml").write_text("[content]\nredact = ['\\d{4}']")
    replay(filled, f"{module}:judge", "--judge-model", "other-1")
    with opened(filled) as ws:
        rows = replayed_verdicts(ws, Scope(monitor=("safety",)))
    described = rows[["monitor", "judge_model", "explanation"]].to_numpy().tolist()
    assert described == [["replay:v2", "other-1", "saw [redacted]"]] * 40


def test_it_leaves_the_folder_free_survives_ctrl_c_and_resumes_under_serve(
    filled, judge_module, tmp_path, serve
):
    module = judge_module("""
        import pathlib, time
        asked = []
        def judge(item):
            asked.append(item)
            if len(asked) == 6 and not pathlib.Path("stuck").exists():
                pathlib.Path("stuck").touch()
                time.sleep(300)
            return "allow"
    """)
    command = [sys.executable, "-m", "judgewatch", "replay", f"--data={filled}", "--timeout=300"]
    command += [f"--judge={module}:judge", "--json"]

    def default_interrupt():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(command, preexec_fn=default_interrupt) as process:
        try:
            eventually((tmp_path / "stuck").exists, 120)
            served = serve(filled)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 1
        finally:
            process.kill()
    assert served.api("replays")[0]["allowed"] == 5
    assert run_json(*command[3:-1])["asked"] == 35
    name = f"replay:{module}:judge"
    assert served.api("compare", first="safety", second=name)["only_first_blocks"] == 10
    assert served.api("panel", member=["safety", name])[0]["votes"] == 2
