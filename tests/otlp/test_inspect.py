from tests.adapters.sending import LABEL, NAME, RECORDED, SCORE, as_json, filled_in, request, span
from tests.support.commands import run, run_json


def saved(tmp_path, *spans):
    (path := tmp_path / "request.json").write_bytes(as_json(request(*spans)))
    return path


def test_inspect_shows_real_decisions_and_stores_nothing(tmp_path):
    folder = tmp_path / "data"
    result = run("inspect", RECORDED / "litellm_v2.pb", "--data", folder, "--limit", 4)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["safety-judge", "2", "1", "1", "0"] in rows
    assert "The first 4 of 9" in result.stdout
    assert "Ignored, 24: span with no verdict" in result.stdout
    assert not folder.exists()


def test_a_block_a_timeout_and_an_unknown_label_with_how_to_map_it(tmp_path, data):
    path = saved(
        tmp_path,
        span({NAME: "m", LABEL: "block"}, 1, error="blocked"),
        span({NAME: "m", "error.type": "TimeoutError"}, 2, error="timed out"),
        span({NAME: "m", LABEL: "Borderline"}, 3),
        span({NAME: "n", SCORE: 0.9}, 4),
    )

    def counts(found):
        return [list(row.values()) for row in found["monitors"]]

    found = run_json("inspect", path, "--data", data)
    assert counts(found) == [["m", 0, 1, 1, 1], ["n", 0, 0, 0, 1]]
    lines = "\n".join(notice["settings_lines"] for notice in found["notices"])
    (data / "judgewatch.toml").write_text(filled_in(lines, "block", 0.5, "higher_is_better"))
    found = run_json("inspect", path, "--data", data)
    assert (counts(found), found["notices"]) == ([["m", 0, 2, 1, 0], ["n", 1, 0, 0, 0]], [])
    assert [file.name for file in data.iterdir()] == ["judgewatch.toml"]


def test_inspect_lists_human_labels(data):
    assert "reviewer-1" in run("inspect", RECORDED / "openinference.pb", "--data", data).stdout
    found = run_json("inspect", RECORDED / "openinference.pb", "--data", data)
    assert [label["label"] for label in found["labels"]] == ["block"]


def test_a_rejected_verdict_or_a_damaged_line_fails_after_showing_the_rest(tmp_path, data):
    path = saved(tmp_path, span({NAME: "\x1b[2Jkept", LABEL: "pass"}), span({LABEL: "pass"}))
    result = run("inspect", path, "--data", data, expect=1)
    assert "Rejected, 1: verdict with no monitor name" in result.stdout
    path.write_bytes(path.read_bytes() + b"\n{broken")
    result = run("inspect", path, "--data", data, expect=1)
    assert "kept" in result.stdout
    assert "\x1b" not in result.stdout
    assert "request.json, line 2" in result.stderr


def test_a_typo_in_the_settings_is_named(tmp_path):
    (config := tmp_path / "s.toml").write_text("[monitors.m]\nblock_lables = []")
    result = run("inspect", RECORDED / "traceloop.pb", "--config", config, expect=1)
    assert "monitors.m.block_lables" in result.stderr
