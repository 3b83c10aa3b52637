"""Each role in a browser, behind a proxy's header and behind an OpenID Connect provider."""

from datetime import timedelta

import httpx
import pytest
from playwright.sync_api import expect
from pydantic import ValidationError

from judgewatch.features import OPERATIONS
from judgewatch.runtime.client import LocalClient
from judgewatch.settings.login import LoginSettings
from judgewatch.spot_checks.drawing import sample
from judgewatch_dashboard.roles import PERMITTED, Forbidden, InRole
from judgewatch_dashboard.widgets.address import TITLES
from tests.security.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.security.rig import site
from tests.security.test_sign_in import heard_by, sign_in
from tests.spot_checks.reviewing import ALL, reviewed
from tests.support.browser import answer, page_text, visit
from tests.support.commands import Served
from tests.support.traffic import MONDAY, opened, store, verdicts

VIEWER, LABELLER = "viewer@example.org", "labeller@example.com"
LISTS = f'allow = ["*@example.org"]\nviewers = ["{VIEWER}"]\nlabellers = ["*@example.com"]\n'
DAY = timedelta(days=1)
REASON = "the-judge-s-reason"


@pytest.fixture(scope="module", params=["header", "issuer"])
def served(request, tmp_path_factory):
    (data := tmp_path_factory.mktemp("roles") / "data").mkdir()
    with opened(data) as ws:
        store(
            ws,
            verdicts(4000, 1000, over=14 * DAY),
            verdicts(700, at=MONDAY + 14 * DAY, over=2 * DAY),
        )
        reviewed(ws, (5, 8, 2, 30), monitor="labelled")
        store(ws, verdicts(9, 9, monitor="drawn", content="Some text", explanation=REASON))
        sample(ws, ALL.only("drawn"), 5)
    with site(Provider) as port:
        method = f'issuer = "http://127.0.0.1:{port}"\nclient_id = "{CLIENT_ID}"'
        method = 'header = "X-User"' if request.param == "header" else method
        (data / "judgewatch.toml").write_text(f"[login]\n{LISTS}{method}")
        secret = {"JUDGEWATCH_OIDC_CLIENT_SECRET": CLIENT_SECRET}
        with Served(data, dashboard=True, env=secret) as server:
            server.by_header = request.param == "header"
            yield server


def enter(page, served, name):
    if served.by_header:
        page.context.set_extra_http_headers({"X-User": name})
        visit(page, served, "data_health")
    else:
        sign_in(page, served, name, "data_health")


def test_a_labeller_reviews_and_never_hears_what_the_judge_said(served, page):
    frames = heard_by(page)
    enter(page, served, LABELLER)
    incident = served.api("incidents")[0]["id"]
    for path in ("", "verdicts", f"incidents?incident={incident}", "spot_checks?view=disputes"):
        visit(page, served, path)
        assert "Does this break the policy of drawn?" in page_text(page)
    expect(page.get_by_role("link", name="Incidents")).to_have_count(0)
    answer(page, "b")
    expect(page.get_by_text("You marked the last item as bad.")).to_be_visible()
    assert LABELLER in [label["reviewer"] for label in served.api("export/labels")]
    heard = b"".join(frames).replace("\u2060".encode(), b"").replace(b"\\", b"")
    assert b"Some text" in heard and REASON.encode() not in heard and b"safety" not in heard


def test_a_viewer_reads_every_page_and_changes_nothing(served, page):
    enter(page, served, VIEWER)
    for name in TITLES if served.by_header else ():
        visit(page, served, "" if name == "this_week" else name)
        assert "(viewer)" in page_text(page) and "cannot be shown" not in page_text(page)
    incident = served.api("incidents")[0]["id"]
    visit(page, served, f"incidents?incident={incident}")
    assert "cannot be shown" not in page_text(page)
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("Viewers can read, but change nothing")).to_be_visible()
    assert served.api(f"incidents/{incident}")["handling"]["history"] == []
    visit(page, served, "spot_checks?view=draw")
    page.get_by_role("button", name="Draw a batch").click()
    expect(page.get_by_text("No batch was drawn")).to_be_visible()
    assert len(served.api("batches")) == 1
    assert (
        page.request.put(f"{served.dashboard}/_stcore/upload_file/a/b")
        .text()
        .startswith("Your role")
    )


def test_a_download_needs_a_sign_in_that_may_read(served, page, colleague):
    enter(page, served, VIEWER)
    enter(colleague, served, LABELLER)
    visit(page, served, "human_agreement?monitor=labelled")
    with page.expect_download() as started:
        page.get_by_role("button", name="Export mistakes").click()
    url = started.value.url  # Fetched again, since Playwright adds no header to a download.
    assert '"miss"' in page.request.get(url).text()
    assert colleague.request.get(url).status == 403
    made_up = {"Cookie": "_streamlit_user=made-up"}
    assert httpx.get(url, headers=made_up, trust_env=False).status_code == 403


def test_every_operation_that_is_not_listed_is_refused(ws):
    for role, names in PERMITTED.items():
        assert names <= OPERATIONS.keys()
        assert all(OPERATIONS[name].method == "GET" for name in names)
        for name in OPERATIONS.keys() - names:
            with pytest.raises(Forbidden):
                InRole(LocalClient(ws), role).call(OPERATIONS[name].function)


def test_the_most_exact_entry_gives_the_role():
    login = LoginSettings(header="X-User", allow=["*@a.org"], viewers=["*"], labellers=["L@a.org"])
    names = ("x@a.org", "l@A.org", "x@b.org", "")
    assert list(map(login.role_of, names)) == ["full", "labeller", "viewer", None]
    with pytest.raises(ValidationError, match="keep it in one"):
        LoginSettings(header="X-User", allow=["x"], viewers=["X"])
