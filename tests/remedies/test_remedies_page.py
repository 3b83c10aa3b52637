from playwright.sync_api import expect

from judgewatch.model.judging import Answer
from judgewatch.remedies.canaries import RunOptions, record_canary_run
from judgewatch.remedies.exemplars import NewExemplar, add_exemplars
from tests.remedies.items import judged
from tests.support.browser import page_text, settle, visit
from tests.support.traffic import HOUR, MONDAY, opened

MARKED = "**new** <i>one</i>"


def test_a_reader_tries_each_remedy(data, serve, page):
    with opened(data) as ws:
        judged(
            ws,
            ("old", MARKED),
            *((10, "bad", "bb"), (12, "bad", "ab"), (2, "bad", "aa"), (40, "good", "aa")),
        )
        new = NewExemplar(monitor="old", expect="block", content="[bad](http://example.test)")
        (exemplar,) = add_exemplars(ws, [new]).exemplars
        for hour, decision in enumerate(("block", "allow")):
            answers = {exemplar.id: Answer(decision=decision)}
            record_canary_run(ws, "old", answers, RunOptions(), MONDAY + hour * HOUR)
    served = serve(data, dashboard=True)
    visit(page, served, "judge_bias?monitor=old")
    main = page.get_by_test_id("stMain")
    expect(main).to_contain_text("A veto by any one catches 91.7%")
    expect(main).to_contain_text("Majority (allow needs 2 of 2)")

    page.get_by_text("Compare two judges").click()
    expect(main).to_contain_text(f"{MARKED} catches more bad items (41.7% → 91.7%)")
    expect(main).to_contain_text("Where they differ (10 of 12)")
    assert "remedy=compare" in page.url

    page.get_by_text("Canaries", exact=True).click()
    expect(main).to_contain_text("It allowed 1 known-bad exemplar")
    expect(main).to_contain_text("Known-bad blocked")
    page.get_by_role("button", name="Promote 14 confirmed misses").click()
    expect(main).to_contain_text("15 known-bad and 0 known-good exemplars")
    settle(page)
    assert new.content in page_text(page)
    assert len(served.api("canaries/exemplars")) == 15
