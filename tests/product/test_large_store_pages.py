"""On a large store, pages keep answers for up to a minute. What people do still shows at once."""

import re
import sys

import httpx
from playwright.sync_api import expect

from tests.support.browser import settle, visit
from tests.support.commands import eventually, run
from tests.support.otlp import post, span
from tests.support.traffic import opened, store, verdicts, write_settings

# A server to which 5,000 verdicts are a large store.
PROGRAM = (
    *(sys.executable, "-c"),
    "from judgewatch.runtime import cache; cache.LARGE_STORE = 5000; import judgewatch.__main__",
)
AGE = re.compile(r"Figures as of \d\d:\d\d:\d\d \(\d+ seconds old\)")


def open_again(page, title):
    for name in ("Spot checks", title):
        page.get_by_test_id("stTopNavLink").filter(has_text=name).last.dispatch_event("click")
        settle(page)
    return page.get_by_test_id("stMain").inner_text()


def test_only_live_verdicts_wait_and_only_once_the_store_is_large(data, serve, page, tmp_path):
    def import_rows(outcome, count):
        rows = "".join(
            f"safety,{outcome},{outcome}-{n},2026-03-03T09:00:00Z\n" for n in range(count)
        )
        (file := tmp_path / f"{outcome}.csv").write_text(f"monitor,decision,item_id,time\n{rows}")
        run("import", "verdicts", file, "--data", data)

    with opened(data) as ws:
        store(ws, verdicts(10))
    served = serve(data, dashboard=True, program=PROGRAM)
    visit(page, served, "verdicts")
    expect(page.get_by_role("heading", level=2)).to_contain_text("10 verdicts")
    post(served, [span("block")])
    assert "11 verdicts" in (text := open_again(page, "Verdicts"))
    assert not AGE.search(text)

    import_rows("fine", 5000)
    assert "undecided" in open_again(page, "Verdicts")
    post(served, [span("block")])
    assert "5,011 verdicts" in eventually(lambda: AGE.search(open_again(page, "Verdicts"))).string

    write_settings(data, '[monitors.safety]\nallow_labels = ["fine"]\n')
    assert "undecided" not in open_again(page, "Verdicts")

    import_rows("block", 1)
    assert "5,013 verdicts" in open_again(page, "Verdicts")

    assert "nothing rejected" in open_again(page, "Data health")
    protobuf = {"Content-Type": "application/x-protobuf"}
    httpx.post(f"{served.url}/v1/traces", content=b"\xff", headers=protobuf, trust_env=False)
    assert "1 cause of rejection" in open_again(page, "Data health")
