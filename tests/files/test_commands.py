"""`import` and `export` as people run them, with and without a server, and over the API."""

import gzip
import json
import runpy
from collections import Counter

import pandas as pd
import pytest

from tests.files.helpers import SAMPLES, read_verdicts
from tests.support.commands import run, run_json

FEW = SAMPLES / "first_verdicts.tsv"


def totals(data):
    rows = run_json("rates", f"--data={data}")
    return {
        r["monitor"]: (r["allowed"], r["blocked"], r["errors"]) for r in rows if not r["category"]
    }


def counted_by_pandas(path):
    frame = pd.read_csv(path)
    count = Counter(zip(frame.monitor, frame.decision, strict=True))
    return {m: tuple(count[m, d] for d in ("allow", "block", "error")) for m in set(frame.monitor)}


def test_all_the_samples_import(data):
    verdicts = ["verdicts.csv", "request.pb", "collector.jsonl"]
    files = [*(SAMPLES / name for name in verdicts), *SAMPLES.glob("first_verdicts.*")]
    (report,) = run_json("import", "verdicts", *files, f"--data={data}")
    assert (report["stored"], report["duplicates"]) == (7560 + 8, 6 * 24 + 8)
    assert totals(data) == counted_by_pandas(SAMPLES / "verdicts.csv") | {"tone": (6, 2, 0)}
    (report,) = run_json("import", "labels", *SAMPLES.glob("labels*"), f"--data={data}")
    assert report["stored"] == len(pd.read_csv(SAMPLES / "labels.csv")) + 4 * 8
    assert report["monitors_reached"] == ["groundedness", "pii", "tone", "toxicity"]


def test_the_samples_are_what_their_script_makes(tmp_path):
    runpy.run_path(str(SAMPLES / "make.py"))["make"](tmp_path)
    made = {path.name for path in tmp_path.iterdir()}
    assert made == {p.name for p in SAMPLES.iterdir() if p.is_file()} - {"make.py", "README.md"}
    for name in made:
        new, kept = (tmp_path / name).read_bytes(), (SAMPLES / name).read_bytes()
        # Packed formats differ in their bytes between library versions.
        assert new == kept or read_verdicts(new).rows == read_verdicts(kept).rows, name


def test_a_published_study_imports_as_it_is(reference_data, data):
    study = reference_data / "studies" / "llmbar"
    result = run("import", "verdicts", study / "verdicts.csv.gz", f"--data={data}")
    assert "No time in 5,866 rows" in result.stderr
    assert totals(data) == counted_by_pandas(study / "verdicts.csv.gz")
    (report,) = run_json("import", "labels", study / "labels.csv.gz", f"--data={data}")
    assert (report["stored"], len(report["monitors_reached"])) == (838, 7)


def test_rejected_rows_exit_1_and_a_rare_fault_is_not_buried(data, tmp_path):
    file = tmp_path / "v.csv"
    file.write_text("monitor,decision,score\n" + "m,allow,x\n" * 50 + ",block,\nm,block,\n")
    result = run("import", "verdicts", file, tmp_path / "gone.csv", FEW, f"--data={data}", expect=1)
    for words in (f"{file}, line 52, column monitor: no monitor", "45 more", "gone.csv: No such"):
        assert words in result.stderr
    assert result.stdout.startswith("Stored 25 new verdicts; rejected 51 rows.")
    listed = run("import", "verdicts", file, "--all-rejections", f"--data={data}", expect=1)
    assert listed.stderr.count(", line ") == 51


@pytest.mark.parametrize(
    "arguments",
    [
        ["import", "verdicts", FEW, "--map", "monitr=x"],
        ["import", "verdicts", FEW, "--map", "monitor"],
        ["import", "verdicts", FEW, "--timezone", "Mars"],
        ["import", "verdicts", FEW, "--encoding", "zip"],
        ["import", "undo", "9"],
        ["export", "verdicts", "--out", "v.doc"],
        ["export", "labels", "--out", "l.csv", "--service", "chat"],
    ],
)
def test_wrong_usage_exits_2(data, arguments):
    assert "Error: " in run(*arguments, f"--data={data}", expect=2).stderr
    assert run_json("import", "list", f"--data={data}") == []


def test_a_dry_run_stores_nothing_and_an_import_can_be_undone(data):
    assert (
        "Read 24 verdicts" in run("import", "verdicts", FEW, "--dry-run", f"--data={data}").stdout
    )
    assert totals(data) == {}
    for _ in range(2):
        run("import", "verdicts", FEW, SAMPLES / "request.pb", f"--data={data}")
    undone = run_json("import", "undo", "1", "2", f"--data={data}")
    assert [one["removed"] for one in undone] == [0, 32]
    assert totals(data) == {}
    assert run("import", "list", f"--data={data}").stdout.count("undone") == 2


def test_an_export_takes_a_period_and_every_environment(data, tmp_path):
    (file := tmp_path / "v.csv").write_text(
        "time,monitor,decision,env\n"
        "2026-03-01,m,allow,\n2026-03-02,m,block,staging\n2026-03-02,other,allow,\n2026-03-03,m,ok,\n"
    )
    run("import", "verdicts", file, f"--data={data}")
    filters = ["--since=2026-03-02", "--until=2026-03-03", "--monitor=m"]
    result = run("export", "verdicts", *filters, "--out", tmp_path / "out.jsonl", f"--data={data}")
    assert json.loads((tmp_path / "out.jsonl").read_text())["environment"] == "staging"
    assert "production" not in result.stderr


def test_through_a_server_and_its_api(data, serve, tmp_path):
    served = serve(data, env={"JUDGEWATCH_TOKEN": "a-token-for-this-test"})
    run("import", "verdicts", SAMPLES / "verdicts.csv", SAMPLES / "request.pb", f"--data={data}")
    run("export", "verdicts", "--out", tmp_path / "v.parquet", f"--data={data}")
    assert len(pd.read_parquet(tmp_path / "v.parquet")) == 7568

    def post(kind, body, **parameters):
        return served.http.post(f"/api/v1/import/{kind}", content=body, params=parameters)

    assert served.http.get("/api/v1/export/labels").status_code == 401
    assert post("labels", "item_id,label\na,block\n").status_code == 401
    served.http.headers["Authorization"] = "Bearer a-token-for-this-test"
    labels = b"item_id,label\nreq-0001,yes\n"
    refused = post("labels", labels, name="review.csv")
    assert refused.status_code == 422
    assert refused.json()[0]["files"][0]["rejections"][0]["file"] == "review.csv"
    assert post("labels", labels, blok="yes").status_code == 400
    (report,) = post("labels", iter([gzip.compress(labels)]), block="yes", monitor="pii").json()
    assert (report["stored"], report["monitors_reached"]) == (1, ["pii"])
    assert [x["label"] for x in served.api("export/labels", monitor="pii")] == ["block"]
    assert served.api("export/labels", monitor="tone") == []
    for ending in ("csv.gz", "parquet", "xlsx"):
        exported = served.http.get(f"/api/v1/export/verdicts?monitor=tone&format={ending}")
        assert post("verdicts", exported.content).json()[0]["duplicates"] == 8
    wide = post(
        "verdicts", "judge,gold\nbad,ok\n", map="decision=judge", human="gold", set="monitor=w"
    )
    assert [wide.json()[0][key] for key in ("stored", "labels")] == [1, 1]
    again = post(
        "verdicts", "judge,gold\nbad,ok\n", map="decision=judge", human="gold", monitor="x"
    )
    assert [again.json()[0][key] for key in ("stored", "replaced")] == [0, 1]
    run("import", "undo", *(one.json()[0]["import_id"] for one in (wide, again)), f"--data={data}")
    undone = served.http.post("/api/v1/imports/undo", json={"id": report["import_id"]})
    assert undone.json()["removed"] == 1
    assert served.api("export/labels") == []
