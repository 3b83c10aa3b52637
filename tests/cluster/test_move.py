"""A store is copied to the cluster, and gives the same answers there."""

import pytest

from judgewatch.model.batch import Batch, ParentRuling
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.store.cluster import move
from tests.support.browser import page_text, visit
from tests.support.commands import eventually, run, run_json
from tests.support.traffic import opened, store, verdict, verdicts

PAGES = {
    "": "policy-judge",
    "delivered": "support-replies delivered",
    "categories?monitor=policy-judge": "medical-advice",
    "incidents": "medical-advice",
    "human_agreement": "toxicity-guard",
    "spot_checks": "batch",
    "judge_bias": "code-reviewer",
    "data_health": "Keeping up",
    "verdicts": "jailbreak-guard",
}


@pytest.fixture
def original(tmp_path):
    (folder := tmp_path / "original").mkdir()
    with opened(folder) as ws:
        store(ws, verdicts(80, 10, weight=2.5), verdicts(5, at=None))
        store(ws, [verdict(outcome=None, trace_id="t", awaits_span_id="p")])
        ws.add_labels([Label(label_id="1", label="block", item_id="x")])
    return folder


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def stop_after(pieces, monkeypatch):
    piece, calls = move._piece, iter(range(pieces))

    def failing(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return piece(*arguments)

    monkeypatch.setattr(move, "PIECE_ROWS", 20)
    monkeypatch.setattr(move, "_piece", failing)


def test_a_move_that_is_cut_short_resumes_and_leaves_the_original_alone(
    cluster, original, monkeypatch
):
    rates, target = run_json("rates", "--data", original), cluster.folder("server")
    before, command = contents(original), ("cluster", "move", original, "--data", target)
    with monkeypatch.context() as patch:
        stop_after(2, patch)
        run(*command, expect=1)
    assert cluster.sql("SELECT count(*) FROM verdicts") == [[40]]
    assert "is not finished" in run("rates", "--data", target, expect=1).stderr
    assert "Finished moving 96 verdicts and 1 label" in run(*command).stdout
    assert contents(original) == before
    assert run_json("rates", "--data", target) == rates
    assert "is in use" in run(*command, expect=1).stderr
    with opened(target) as ws:
        ws.record(Batch(rulings=[ParentRuling("t", "p", "safety")]))
    assert run_json("rates", "--data", target)[0]["blocked"] == 11


def test_a_move_does_not_resume_from_an_original_that_has_changed(cluster, original, monkeypatch):
    command = ("cluster", "move", original, "--data", cluster.folder("server"))
    with monkeypatch.context() as patch:
        stop_after(1, patch)
        run(*command, expect=1)
    with opened(original) as ws:
        store(ws, verdicts(1))
    assert "has changed" in run(*command, expect=1).stderr


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("DELETE FROM verdicts WHERE decision = 'allow'", "76 verdicts rows, not 96"),
        ("UPDATE verdicts SET decision = 'block'", "counts that differ"),
    ],
)
def test_a_copy_that_differs_is_not_used(cluster, original, monkeypatch, damage, said):
    target = cluster.folder("server")
    with monkeypatch.context() as patch:
        stop_after(1, patch)
        run("cluster", "move", original, "--data", target, expect=1)
    cluster.sql(damage)
    assert said in run("cluster", "move", original, "--data", target, expect=1).stderr
    run("rates", "--data", target, expect=1)


def test_an_original_that_is_being_served_is_refused(cluster, original, serve):
    serve(original)
    moved = run("cluster", "move", original, "--data", cluster.folder("server"), expect=1)
    assert "Stop its server" in moved.stderr


def alike(one, other, place="the answer"):
    """Equal, but for the last digits of sums that were added up in another order."""
    if isinstance(one, dict):
        assert one.keys() == other.keys(), place
        for key in one:
            alike(one[key], other[key], f"{place}.{key}")
    elif isinstance(one, list):
        assert len(one) == len(other), place
        for index, pair in enumerate(zip(one, other, strict=True)):
            alike(*pair, f"{place}[{index}]")
    else:
        assert other == (pytest.approx(one, rel=1e-9) if isinstance(one, float) else one), place


def test_the_demo_gives_the_same_answers_and_pages_on_both(cluster, tmp_path, serve, page):
    with serve(demo := tmp_path / "demo", command="demo"):
        until = ("--until", now().replace(minute=0, second=0, microsecond=0).isoformat())
    settings = (demo / "judgewatch.toml").read_text()
    target = cluster.folder("server", settings)
    run("cluster", "move", demo, "--data", target)
    for question in (["rates", "--by", "day"], ["incidents"], ["agreement"], ["bias"]):
        in_file, on_cluster = (run_json(*question, *until, "--data", d) for d in (demo, target))
        assert len(in_file) > 2
        alike(in_file, on_cluster, question[0])

    server = cluster.server(settings, dashboard=True)
    page.set_default_timeout(240_000)
    visit(page, server, "")
    eventually(lambda: "The first check" not in page_text(page), 240)
    for path, words in PAGES.items():
        visit(page, server, path)
        assert words in page_text(page), path
        assert "No figures" not in page_text(page), path
