"""Runs the real Prometheus and Alertmanager, on loopback only."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.commands import eventually

RULES = Path(__file__).parents[2] / "deploy" / "prometheus-rules.yml"


def installed(name):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed; Debian has it in prometheus or its -alertmanager")
    return path


@contextmanager
def _running(name, folder, config, *flags):
    program = installed(name)
    folder.mkdir()
    (folder / "config.yml").write_text(json.dumps(config))  # JSON is YAML.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [program, "--config.file=config.yml", f"--web.listen-address={address}", *flags]
    with (
        (folder / "log").open("w") as log,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30) as http,
    ):
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

        def is_ready():
            assert process.poll() is None, (folder / "log").read_text()
            try:
                return http.get("/-/ready").is_success
            except httpx.TransportError:
                return False

        try:
            eventually(is_ready)
            yield http
        finally:
            process.kill()
            process.wait()


def alertmanager(folder, hook):
    """It passes each alert on to `hook` at once."""
    config = {
        "route": {"receiver": "r", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "r", "webhook_configs": [{"url": hook.url}]}],
    }
    flags = ("--storage.path=.", "--cluster.listen-address=")
    return _running("prometheus-alertmanager", folder, config, *flags)


def prometheus(folder, judgewatch_url, alertmanager_url, token):
    """It scrapes judgewatch, and applies the shipped rules."""

    def at(url):
        return {"static_configs": [{"targets": [httpx.URL(url).netloc.decode()]}]}

    scrape = {"job_name": "judgewatch", "authorization": {"credentials": token}}
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "alerting": {"alertmanagers": [at(alertmanager_url)] if alertmanager_url else []},
        "scrape_configs": [scrape | at(judgewatch_url)],
    }
    flags = ("--storage.tsdb.path=data", "--rules.alert.resend-delay=1s")
    return _running("prometheus", folder, config, *flags)
