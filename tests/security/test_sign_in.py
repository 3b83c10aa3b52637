"""Signing in, in a browser: through a local OpenID Connect provider, and through a proxy."""

from contextlib import suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from judgewatch.runtime.folder import Folder
from judgewatch_dashboard.widgets.address import TITLES
from tests.security.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.security.rig import INGEST_TOKEN, TOKEN, TOKENS, Certificate, site, socket_opens
from tests.support.browser import PROJECTOR, answer, page_text, settle, visit
from tests.support.commands import Served, eventually, run, run_json
from tests.support.otlp import post, span

REVIEWER = "reviewer-1@example.org"
HOOK_SECRET = "the-h00k-path-of-the-test"
ALERTS = '[alerts.targets.chat]\nkind = "slack"\nurl_env = "CHAT_URL"\n'


@pytest.fixture(scope="module")
def provider():
    with site(Provider) as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def served(tmp_path_factory, provider):
    """Everything on at once: TLS, both tokens, a sign-in and a webhook that refuses."""
    folder = tmp_path_factory.mktemp("sign-in")
    certificate = Certificate(folder / "tls", "127.0.0.1")
    (data := folder / "data").mkdir()
    (data / "judgewatch.toml").write_text(
        f'{ALERTS}[login]\nissuer = "{provider}"\nclient_id = "{CLIENT_ID}"\n'
        'allow = ["*@example.org"]\n'
    )
    secrets = {
        "JUDGEWATCH_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        "CHAT_URL": f"{provider}/{HOOK_SECRET}",
    }
    with Served(data, *certificate.flags, dashboard=True, env=TOKENS | secrets) as server:
        server.http = certificate.client(server.url, TOKEN)
        labels = ["block"] * 5 + ["allow"] * 20
        post(server, [span(label, "private-monitor", content="private") for label in labels])
        yield server


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=PROJECTOR, ignore_https_errors=True) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def heard_by(page):
    """Everything that the dashboard's socket sends, shown or not."""
    frames = []
    page.on("websocket", lambda opened: opened.on("framereceived", lambda f: frames.append(f)))
    return frames


def sign_in(page, served, name, path=""):
    visit(page, served, path)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_placeholder("Email").fill(name)
    page.get_by_role("button", name="Authorize").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    settle(page)


def test_nothing_is_sent_before_a_sign_in_or_to_someone_off_the_list(served, page):
    frames = heard_by(page)
    sign_in(page, served, "visitor@example.com", "verdicts")
    assert "visitor@example.com may not enter" in page_text(page)
    visit(page, served, "categories")
    assert b"may not enter" in b"".join(frames).replace("\u2060".encode(), b"")
    assert b"private" not in b"".join(frames)


def test_the_signed_in_name_goes_on_labels_and_decisions(served, page):
    run("sample", "--size", 5, "--data", served.data)
    sign_in(page, served, REVIEWER, "spot_checks?as=someone-else")
    assert "/spot_checks" in page.url
    assert all(one["secure"] for one in page.context.cookies() if "_user" in one["name"])
    expect(page.get_by_label("Your name")).to_have_count(0)
    expect(page.get_by_text("0 of 5 items labelled")).to_be_visible()
    answer(page, "b")
    expect(page.get_by_text("1 of 5 items labelled")).to_be_visible()
    assert [label["reviewer"] for label in served.api("export/labels")] == [REVIEWER]

    visit(page, served)
    page.get_by_role("button", name="Add one").click()
    page.get_by_role("textbox", name="What").fill("Lower the threshold")
    page.get_by_role("textbox", name="Owner").fill("The safety team")
    page.get_by_role("button", name="Save").click()
    (action,) = eventually(lambda: served.api("actions"))
    assert action["by"] == REVIEWER

    # The notice that it was saved covers the button, and stays while the pointer is on it.
    visit(page, served)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()


def test_no_secret_reaches_a_page_a_report_a_log_or_the_process_list(served, page, tmp_path):
    frames = heard_by(page)
    failed = run("alerts", "test", "--data", served.data, expect=1).output
    assert "404" in failed
    post(served, [span()], 401, authorization=f"Bearer {TOKEN}x")
    sign_in(page, served, REVIEWER)
    for name in TITLES.keys() - {"this_week"}:
        page.get_by_role("link", name=TITLES[name], exact=True).first.click()
        page.wait_for_url(f"**/{name}*")
        settle(page)
    for report in ("report.html", "report.md"):
        run("report", "--data", served.data, "--out", tmp_path / report)
    server = psutil.Process(served.process.pid)
    routes = ("/metrics", "/healthz", "/api/v1/health", "/api/v1/alerts/status")
    places = {
        "pages": b"".join(frames).replace("\u2060".encode(), b"").replace(b"\\", b""),
        "cookies": str(page.context.cookies()).encode(),
        "commands": (failed + str(run_json("alerts", "status", "--data", served.data))).encode(),
        "reports": b"".join(path.read_bytes() for path in tmp_path.glob("report.*")),
        "routes": b"".join(served.http.get(route).content for route in routes),
        "log": served.log.read_bytes(),
        "arguments": str([one.cmdline() for one in (server, *server.children())]).encode(),
        "store": b"".join(path.read_bytes() for path in served.data.glob("judgewatch.duckdb*")),
    }
    assert b"private-monitor" in places["pages"] and b"dashboard" in places["arguments"]
    secrets = (TOKEN, INGEST_TOKEN, HOOK_SECRET, CLIENT_SECRET, "PRIVATE KEY")
    for secret in (*secrets, Folder(served.data).address().credential):
        assert [name for name, content in places.items() if secret.encode() in content] == []


def test_a_proxy_s_header_names_the_person_until_the_list_drops_them(data, serve, page):
    def allow(*names):
        section = f'[login]\nheader = "X-User"\nproxies = ["127.0.0.1"]\nallow = {list(names)}'
        (data / "judgewatch.toml").write_text(section)

    def status(*names, source="127.0.0.1"):
        headers = [("X-Forwarded-For", "203.0.113.9"), *(("X-User", name) for name in names)]
        with (
            httpx.Client(transport=httpx.HTTPTransport(local_address=source)) as http,
            suppress(httpx.TransportError),
        ):
            return http.get(served.dashboard, headers=headers, timeout=60).status_code

    allow(REVIEWER, "reviewer-2")
    served = serve(data, dashboard=True)
    assert status(REVIEWER) == 200
    assert status() == status("visitor") == status(REVIEWER, "visitor") == 403
    assert status(REVIEWER, source="127.0.0.2") == 403
    assert not socket_opens(served.dashboard)

    page.set_extra_http_headers({"X-User": REVIEWER})
    visit(page, served)
    assert f"Signed in as {REVIEWER}" in page_text(page)

    allow("reviewer-2")
    eventually(lambda: status(REVIEWER) == 403)
    assert status("reviewer-2") == 200
    expect(page.get_by_test_id("stApp")).not_to_have_attribute(
        "data-test-connection-state", "CONNECTED"
    )
