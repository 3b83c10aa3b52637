"""Keeps a store made by this release: python -m tests.admin.make_release_store

Run it once for each release that changes the format or a record, and never remake the archive of
a release that is out. The data is simulated.
"""

import json
import tarfile
import tempfile
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

import numpy as np

from judgewatch.admin.retention.expiry import expiry_steps
from judgewatch.alerts.notifier import review_incidents
from judgewatch.incidents.check import run_check
from judgewatch.model.batch import Batch, ParentRuling
from judgewatch.model.calendar import now
from judgewatch.model.label import Label
from judgewatch.review.digest import send_digest
from tests.support.commands import run, run_json
from tests.support.traffic import HOUR, MONDAY, configure, opened, store, verdict, verdicts

RELEASES = Path(__file__).with_name("releases")
SETTINGS = """public_url = "https://judgewatch.example/"
[retention]
verdict_days = 60
[review]
digest_day = "{day}"
digest_time = "00:00"
[alerts.targets.hook]
kind = "webhook"
url_env = "HOOK_URL"
[monitors.quality]
threshold = 0.5
direction = "higher_is_better"
"""
# What people and senders put in. Estimates are left out, since a later release may improve them.
RECORDED = {
    "rates --by day": ("monitor", "category", "bucket", "allowed", "blocked", "undecided"),
    "verdicts --monitor quality": ("verdict_id", "time", "score", "decision", "content"),
    "agreement": ("monitor", "bad_blocked", "bad_allowed", "good_blocked", "good_allowed"),
    "import list": None,
    "deploy list": None,
    "exclude list": None,
    "review actions": None,
    "canary list": None,
    "canary history": ("id", "passed", "bad_blocked", "bad_allowed", "good_allowed"),
    "replay --list": ("name", "monitor", "allowed", "blocked"),
    "batches": ("id",),
}


def judge(item):
    return {"decision": "block" if "attack" in item["content"] else "allow", "explanation": "Seen."}


def answer(data, question):
    found = run_json(*question.split(), "--data", data)
    return found if isinstance(found, list) else [found]


def traffic(end):
    """Four days of a judge whose second version stops blocking."""
    rng = np.random.default_rng(0)
    for number in range(100 * 30):
        is_new = number < 5 * 30
        blocks = not is_new and rng.random() < 0.3
        yield verdict(
            outcome="block" if blocks else "allow",
            at=end - number * HOUR / 30,
            category="hate" if blocks else None,
            verdict_id=f"{number * 40503 % 2**16:04x}",
            item_id=f"item-{number}",
            judge_version="v2" if is_new else "v1",
            content=f"simulated {'attack' if blocks else 'question'} {number % 10}",
        )


def fill(data):
    """Fill a folder through the product itself, and give the questions to ask of it later."""
    end = now()

    def command(*words, expect=0):
        return run(*words, "--data", data, expect=expect)

    rows = "".join(f"quality,{n / 10},{end.isoformat()},answer-{n},résumé {n}\n" for n in range(10))
    (file := data.parent / "scores.csv").write_text(f"monitor,score,time,item_id,content\n{rows}")
    with opened(data) as ws:
        configure(ws, SETTINGS.format(day=f"{end:%A}".lower()))
        old = verdicts(20, 5, monitor="retired", at=MONDAY)
        store(ws, traffic(end), old, old[:1])
        list(expiry_steps(ws, end + timedelta(days=2)))
        ws.record(Batch(rulings=[ParentRuling("trace", "span", None)]))
    for _ in range(2):
        command("import", "verdicts", file)
    drawn = answer(data, "sample --size 30 --seed 1 --monitor safety")
    with opened(data) as ws:
        ws.add_labels(
            [
                Label(
                    label_id=f"label-{number}",
                    label="allow" if number % 3 else "block",
                    reviewer="simulated",
                    **{key: row[key] for key in ("item_id", "monitor", "batch_id")},
                )
                for number, row in enumerate(drawn[:20])
            ]
        )
    file.write_text("item_id,label,reviewer,note\nanswer-1,block,simulated,Wrong.\n")
    command("import", "labels", file)
    command("deploy", "record", "v2", "--monitor=safety", f"--time={(end - 5 * HOUR).isoformat()}")
    window = (
        f"--since={(end - 90 * HOUR).isoformat()}",
        f"--until={(end - 89 * HOUR).isoformat()}",
    )
    command("exclude", "add", *window, "--reason=load test")
    judged = ("--monitor=safety", "--judge=tests.admin.make_release_store:judge")
    command("canary", "add", "--monitor=safety", "--bad=an attack", "--bad=sly", "--good=hello")
    command("canary", "run", *judged, "--trial", expect=1)
    command("replay", *judged, "--name=candidate", "--sample=5")
    with opened(data) as ws:
        ws.serving = True
        for routine in (run_check, review_incidents, send_digest):  # Nothing is delivered.
            routine(ws)
    (drop,) = (row for row in answer(data, "incidents --monitor safety") if row["kind"] == "drop")
    command("incident", "comment", drop["id"], "Rolling back v2.", "--by=simulated")
    command("review", "assign", "Roll back v2", "--owner=safety-team", "--by=simulated")
    week = f"{end:%G-W%V}"
    command("review", "close", "--week", week, "--by=simulated")
    return RECORDED | {
        f"review show --week {week}": ("sentence", "closed_at", "agenda", "scorecard"),
        f"incidents --monitor safety --until {end.isoformat()}": ("id", "kind"),
    }


def main():
    with tempfile.TemporaryDirectory() as place:
        (data := Path(place, "data")).mkdir()
        answers = {
            question: [{key: row[key] for key in keys or row} for row in answer(data, question)]
            for question, keys in fill(data).items()
        }
        assert all(answers.values()), answers
        Path(place, "answers.json").write_text(json.dumps(answers, indent=1))
        run("backup", Path(place, "backup.zip"), "--data", data)
        archive = RELEASES / f"{version('judgewatch')}.tar.xz"
        with tarfile.open(archive, "w:xz") as kept:
            for name in (
                "answers.json",
                "backup.zip",
                "data/judgewatch.toml",
                "data/judgewatch.duckdb",
            ):
                kept.add(Path(place, name), name)
    print(f"Wrote {archive} ({archive.stat().st_size:,} bytes).")


if __name__ == "__main__":
    main()
