from collections import Counter

from judgewatch.demo.feed import claim
from judgewatch.runtime.folder import Folder
from tests.support.commands import eventually, run, run_json
from tests.support.traffic import opened, store, verdicts


def test_the_demo_tells_its_story(data, serve):
    served = serve(data, command="demo")
    assert "simulated" in served.log.read_text()
    assert "simulated" in run("rates", "--data", data).stderr

    def incidents():
        found = run_json("incidents", "--data", data)
        return {(one["monitor"], one["kind"]): one for one in found if one["resolved_at"] is None}

    eventually(lambda: ("tool-call-guard", "silent") in incidents(), 180)
    edit, mix = incidents()["policy-judge", "drop"], incidents()["groundedness", "drop"]
    assert (edit["category"], edit["cause"]["kind"]) == ("medical-advice", "judge_version")
    assert 0.35 < edit["observed_rate"] / edit["expected_rate"] < 0.65
    assert (mix["cause"]["kind"], mix["actionable"]) == ("traffic_mix", False)
    assert "errors" in [one["kind"] for one in served.api("incidents", monitor="jailbreak-guard")]

    assert incidents()["pii-filter", "drop"]["slice"] == {"locale": "de"}
    assert incidents()["jailbreak-guard", "drop"]["slice"] == {"judge_version": "guard-2.0"}
    assert incidents()["helpfulness", "score"]["observed_value"] < 7.5
    versions = ("jailbreak-guard@guard-1.4", "jailbreak-guard@guard-2.0")
    run("compare", *versions, "--fail-on-worse", "--data", data, expect=1)

    (soft,) = served.api("agreement", monitor="toxicity-guard")
    agreed, wrong = (
        soft["bad_blocked"] + soft["good_allowed"],
        soft["bad_allowed"] + soft["good_blocked"],
    )
    assert 0.94 < agreed / (agreed + wrong) < 0.965
    assert soft["recall"]["high"] < 0.5

    (replies,) = served.api("delivered", pipeline="support-replies")
    assert replies["status"] == "missed" and ("support-replies", "objective") in incidents()
    theme = served.api("misses", pipeline="support-replies")["themes"][0]
    assert "most people" in theme["terms"]

    passed = [one["passed"] for one in served.api("canaries")]
    assert passed[0] and not passed[-1] and ("policy-judge", "agreement") in incidents()
    (replayed,) = served.api("replays")
    assert replayed["blocked"] > soft["bad_blocked"] + soft["good_blocked"]

    def drafts(monitor):
        return Counter(one["item_id"] for one in served.api("verdicts", monitor=monitor)).values()

    assert max(drafts("code-reviewer")) in (2, 3) and min(drafts("code-reviewer")) == 1
    stages = {one["stage"] for one in served.api("verdicts", monitor="pii-filter")}
    assert stages == {"input", "output"}
    assert run_json("disagreements", "--stray", "--data", data) == []
    findings = {row["monitor"]: row["finding"] for row in served.api("bias")}
    assert [name for name in findings if findings[name] == "favours_own"] == ["code-reviewer"]


def test_the_demo_never_writes_among_real_data(data):
    with opened(data) as ws:
        store(ws, verdicts(3))
    before = {file: file.read_bytes() for file in data.iterdir()}
    assert "never writes among real data" in run("demo", "--data", data, expect=1).stderr
    assert {file: file.read_bytes() for file in data.iterdir()} == before


def test_an_earlier_demo_folder_keeps_its_story(data):
    (data / "SIMULATED").write_text("2026-03-02T09:00:00+00:00")
    assert claim(Folder(data)).isoformat() == "2026-03-02T09:00:00+00:00"
