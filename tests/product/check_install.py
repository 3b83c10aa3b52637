"""Installs judgewatch as users do, outside the checkout. Slow, so `make check-install` runs it."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.product.installing import CHECKOUT, new_python, pip, wheel
from tests.support.browser import visit
from tests.support.otlp import post, span, totals


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Both ways of installing share the dependencies, and the demo's six weeks."""
    new_python(folder := tmp_path_factory.mktemp("home"))
    return folder


@pytest.fixture(params=["wheel", "git"])
def installed(request, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A user's own modules must not be mistaken for ours.
    for name in ("ingest", "dashboard", "streamlit"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported a file of the user')")
    source = wheel(CHECKOUT, tmp_path) if request.param == "wheel" else f"git+{CHECKOUT.as_uri()}"
    pip(home / "venv/bin/python", "install", "--no-compile", source)
    yield [home / "venv/bin/judgewatch"]
    pip(home / "venv/bin/python", "uninstall", "--yes", "judgewatch")


def test_serve_and_demo_work_from_a_clean_install(installed, serve, page, home, tmp_path):
    served = serve(tmp_path / "real", dashboard=True, program=installed)
    visit(page, served)
    expect(page.get_by_text("No verdicts yet")).to_be_visible()
    post(served, [span("block")])
    assert totals(served) == {"safety": (0, 1, 0, 0)}

    demo = serve(home / "demo", dashboard=True, program=installed, command="demo")
    for path in ("", "categories", "incidents", "human_agreement", "spot_checks", "judge_bias"):
        visit(page, demo, path)
        expect(page.get_by_text("Simulated demo data")).to_be_visible()


def test_the_sender_and_the_server_share_an_environment_and_either_can_leave(tmp_path):
    server, sender = wheel(CHECKOUT, tmp_path), wheel(CHECKOUT / "sender", tmp_path)
    python = new_python(tmp_path)

    def modules():
        code = (
            "from judgewatch import emit; emit.verdict; import judgewatch, pkgutil;"
            " print(*(module.name for module in pkgutil.iter_modules(judgewatch.__path__)))"
        )
        return subprocess.check_output([python, "-c", code], cwd=tmp_path, text=True).split()

    pip(python, "install", "--no-deps", server, sender, "opentelemetry-api", "typing-extensions")
    assert "cli" in modules()
    pip(python, "uninstall", "--yes", "judgewatch-sender")
    assert "cli" in modules()
    pip(python, "install", "--no-deps", sender)
    pip(python, "uninstall", "--yes", "judgewatch")
    assert modules() == ["emit"]
