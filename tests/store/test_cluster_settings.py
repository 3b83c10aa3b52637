"""What [cluster] does before anything is reached. The rest is in tests/cluster."""

import subprocess
import sys

import pytest

from judgewatch.settings.load import load_settings
from tests.support.commands import run
from tests.support.traffic import opened, store, verdicts

pytestmark = pytest.mark.one_file
SECTION = '[cluster]\ntrino_url = "https://trino.example"\n'
WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(pyiceberg=None, trino=None)
from judgewatch.cli.main import main
import judgewatch.features
main()
"""


@pytest.mark.parametrize(
    "toml",
    [
        '[cluster]\ntrino_url = "https://me:hunter2@trino.example"',
        SECTION + 'catalog.uri = "postgresql://me:hunter2@db.example/lake"',
        SECTION + 'catalog.uri = "postgresql://db.example/lake?password=hunter2"',
        SECTION + 'catalog.s3.secret-access-key = "hunter2"',
        SECTION + 'catalog.token = "hunter2"',
    ],
)
def test_a_secret_in_the_settings_is_refused_and_not_repeated(data, toml):
    (data / "judgewatch.toml").write_text(toml)
    said = run("rates", "--data", data, expect=1).stderr
    assert "PASSWORD" in said
    assert "hunter2" not in said


def test_catalog_properties_are_read_with_or_without_quotes(data):
    (file := data / "judgewatch.toml").write_text(
        SECTION + '[cluster.catalog]\ns3.region = "eu"\n"s3.endpoint" = "e"\necho = false'
    )
    expected = {"s3.region": "eu", "s3.endpoint": "e", "echo": "false"}
    assert load_settings(file).cluster.catalog == expected


def test_a_store_with_verdicts_of_its_own_must_be_moved(data):
    with opened(data) as ws:
        store(ws, verdicts(3))
        (data / "judgewatch.toml").write_text(SECTION)
        ws.refresh_settings()
        assert "Restart" in ws.settings_problem
    assert "judgewatch cluster move" in run("rates", "--data", data, expect=1).stderr
    (data / "judgewatch.toml").unlink()
    assert "on no cluster" in run("cluster", "status", "--data", data, expect=2).stderr


def test_only_a_cluster_needs_the_extra(data):
    def health():
        command = [sys.executable, "-c", WITHOUT_THE_EXTRA, "health", "--data", data]
        return subprocess.run(command, capture_output=True, text=True)

    assert health().returncode == 0
    (data / "judgewatch.toml").write_text(SECTION)
    assert "pip install '.[cluster]'" in health().stderr


def test_the_demo_never_writes_to_a_cluster(data, tmp_path):
    (config := tmp_path / "cluster.toml").write_text(SECTION)
    assert "never writes" in run("demo", "--data", data, "--config", config, expect=2).stderr
