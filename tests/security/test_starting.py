"""What `serve` refuses to start with. Nothing here listens."""

import pytest
from cryptography.hazmat.primitives import serialization

from judgewatch.cli.running import check_exposure
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.hosts import is_own_name
from judgewatch.settings.login import LoginSettings
from judgewatch.settings.schema import Settings
from judgewatch_dashboard.launch import check_login
from judgewatch_dashboard.widgets.login import is_signed_in, refusal
from judgewatch_ingest.otlp.access import Access
from tests.security.rig import TOKEN, Certificate
from tests.support.commands import ANY_PORTS, run

NO_LOGIN, PROXY = LoginSettings(), LoginSettings(header="X-User", allow=["*"])
ISSUER = 'issuer = "https://id.example"\nclient_id = "judgewatch"\n'
ELSEWHERE = "192.0.2.1"  # Reserved for documentation, so it could not be bound by mistake.


def refused(data, *flags, expect=1):
    said = run("serve", "--data", data, *ANY_PORTS, "--host", ELSEWHERE, *flags, expect=expect)
    assert not (data / "judgewatch.duckdb").exists()
    return said.stderr


def test_another_address_is_refused_with_what_is_missing(data, monkeypatch):
    assert all(way in refused(data) for way in ("JUDGEWATCH_TOKEN", "[login]", "--trust-network"))
    monkeypatch.setenv("JUDGEWATCH_TOKEN", TOKEN)
    assert "First add [login]" in refused(data)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "10.1.2.3", "localhost.example"])
def test_only_both_guards_or_the_flag_open_an_address(host):
    for token, login in ((None, NO_LOGIN), (None, PROXY), (None, None), (TOKEN, NO_LOGIN)):
        with pytest.raises(JudgewatchError, match="other machines"):
            check_exposure(Access(host, token), login, trusted=False)
    with pytest.raises(JudgewatchError, match="at least 16"):
        check_exposure(Access(host, TOKEN, "short"), PROXY, trusted=False)
    check_exposure(Access(host, TOKEN), PROXY, trusted=False)
    check_exposure(Access(host, TOKEN), None, trusted=False)
    check_exposure(Access(host), NO_LOGIN, trusted=True)
    for loopback in ("127.0.0.1", "::1", "localhost"):
        check_exposure(Access(loopback), NO_LOGIN, trusted=False)


@pytest.mark.parametrize(
    ("name", "on_loopback", "on_a_network"),
    [
        *((name, True, True) for name in ("localhost:1", "[::1]:1", "JW.example.org")),
        *((name, False, True) for name in ("10.1.2.3:1", "judgewatch", "jw.ops.svc")),
        *((name, False, False) for name in ("other.example", "127.0.0.1.example", "[")),
    ],
)
def test_only_names_that_no_outsider_can_register_are_ours(name, on_loopback, on_a_network):
    assert is_own_name(name, "127.0.0.1", "https://jw.example.org") == on_loopback
    assert is_own_name(name, "0.0.0.0", "https://jw.example.org") == on_a_network


@pytest.mark.parametrize(
    ("token", "ingest_token", "message"),
    [(TOKEN, TOKEN, "value of its own"), (f"{TOKEN}\né", "", "header cannot carry")],
)
def test_unusable_tokens_are_refused_unspoken(data, monkeypatch, token, ingest_token, message):
    monkeypatch.setenv("JUDGEWATCH_TOKEN", token)
    monkeypatch.setenv("JUDGEWATCH_INGEST_TOKEN", ingest_token)
    assert message in (said := refused(data))
    assert TOKEN not in said


def test_unusable_certificate_files_are_named(data, tmp_path):
    one, other = (Certificate(tmp_path / name, "localhost") for name in "ab")
    key = serialization.load_pem_private_key(one.key.read_bytes(), None)
    (locked := tmp_path / "locked.pem").write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"password"),
        )
    )
    assert "both" in refused(data, "--tls-cert", one.cert, expect=2)
    for cert, key, message in (
        (tmp_path / "none.pem", one.key, "none.pem: No such file"),
        (one.key, one.cert, "no certificate"),
        (one.cert, other.key, "certificate's own key"),
        (one.cert, locked, "has a password"),
    ):
        assert message in refused(data, "--tls-cert", cert, "--tls-key", key)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (ISSUER, "list who may enter"),
        ('allow = ["*"]', "nobody signs in"),
        (f'{ISSUER}header = "X-User"\nallow = ["*"]', "either issuer or header"),
        ('issuer = "https://id.example"\nallow = ["*"]', "both issuer and client_id"),
        (ISSUER.replace("https", "http"), "login.issuer: it must start with https"),
        ('header = "X-User"\nallow = ["*example.org"]', "login.allow"),
        ('header = "X-User"\nallow = ["*"]\nproxies = ["nginx"]', "login.proxies"),
        (f'{ISSUER}client_secret = "{TOKEN}"', "set JUDGEWATCH_OIDC_CLIENT_SECRET"),
    ],
)
def test_a_login_that_is_not_whole_is_refused(data, section, message):
    (data / "judgewatch.toml").write_text(f"[login]\n{section}")
    assert message in (said := refused(data))
    assert TOKEN not in said


def test_a_sign_in_that_could_never_succeed_is_refused(monkeypatch):
    login = LoginSettings(issuer="https://id.example", client_id="judgewatch", allow=["*"])
    with pytest.raises(JudgewatchError, match="CLIENT_SECRET"):
        check_login(Settings(login=login), "127.0.0.1")
    monkeypatch.setenv("JUDGEWATCH_OIDC_CLIENT_SECRET", TOKEN)
    for url, message in ((None, "Set public_url"), ("https://example.org/jw", "no path")):
        with pytest.raises(JudgewatchError, match=message):
            check_login(Settings(login=login, public_url=url), "0.0.0.0")
    check_login(Settings(login=login, public_url="https://jw.example.org/"), "0.0.0.0")


def test_the_list_admits_whole_names_and_whole_domains():
    login = LoginSettings(header="X-User", allow=["Kim@a.example", "*@b.example"])
    inside = ["kim@a.example", "KIM@A.example", "any@b.example"]
    outside = ["", "x@a.example", "x@sub.b.example", "x@bb.example", "x@b.example.org"]
    outside += ["x@c.example, y@b.example", "\u212aim@a.example", "b.example"]
    assert [name for name in inside + outside if login.role_of(name)] == inside


def test_a_sign_in_must_be_recent_and_its_address_verified():
    login = LoginSettings(issuer="https://id.example", client_id="judgewatch", allow=["*"])
    claims = {"is_logged_in": True, "iat": 2**40, "email": "reviewer@example.org"}
    assert is_signed_in(claims, login) and refusal(claims, login) is None
    assert not is_signed_in(claims | {"iat": 10**9}, login)
    assert "not a verified" in refusal(claims | {"email_verified": False}, login)
    assert "login.claim" in refusal({"sub": "1"}, login)
