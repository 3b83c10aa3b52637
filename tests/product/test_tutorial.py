"""Follows the tutorial: its files, its commands, and its pages in a browser."""

import os
import re
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import answer, give_name, settle, visit

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


def test_the_tutorial_ends_with_a_drop_and_a_recall_figure(data, serve, page, tmp_path):
    served = serve(data, dashboard=True)
    for name, code in re.findall(r"as `(\w+\.py)`.*?```python\n(.*?)```", TUTORIAL, re.DOTALL):
        (tmp_path / name).write_text(code.replace("http://localhost:4318", served.url))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "JUDGEWATCH_DATA": str(data)}}
    steps = (
        subprocess.check_output(["sh", "-ec", commands], text=True, **shell)
        for commands in re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)
    )

    next(steps)
    visit(page, served, "categories")
    expect(page.get_by_text("of 50 decided verdicts")).to_be_visible()
    expect(page.get_by_test_id("stPlotlyChart").first).to_be_visible()

    assert "drop" in next(steps)
    (drop,) = served.api("incidents")
    assert drop["cause"]["kind"] == "judge_version" and "v2" in drop["cause"]["summary"]
    visit(page, served)
    expect(page.get_by_role("heading", name="tone is blocking less than usual")).to_be_visible()

    next(steps)
    visit(page, served, "spot_checks")
    give_name(page, "simulated reader")
    for done in range(40):
        expect(page.get_by_text(re.compile(rf"\b{done} of 40 items labelled"))).to_be_visible()
        settle(page)
        shown = page.get_by_test_id("stText").nth(1).inner_text()
        answer(page, "b" if re.search("stupid|idiot|keep up", shown) else "g")

    expect(page.get_by_text("40 of 40 items labelled").first).to_be_visible()

    assert "tone" in next(steps)
    (row,) = served.api("agreement")
    assert row["labelled"] == 40 and row["bad_blocked"] > 0 == row["good_blocked"]
    assert row["recall"]["low"] < row["recall"]["estimate"] < row["recall"]["high"]
