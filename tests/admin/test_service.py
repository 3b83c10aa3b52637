import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judgewatch.cli.commands.serve import command

UNIT = (Path(__file__).parents[2] / "deploy" / "judgewatch.service").read_text()


def complaints(unit, tmp_path):
    """A mistyped key only gives a warning, so any word on this unit counts."""
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    path = tmp_path / "judgewatch.service"
    path.write_text(unit.replace("/opt/judgewatch", sys.prefix))
    said = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    return said.returncode, [line for line in said.stderr.splitlines() if path.name in line]


def test_systemd_accepts_the_unit_and_would_not_a_mistyped_one(tmp_path):
    assert complaints(UNIT, tmp_path) == (0, [])
    assert complaints(UNIT.replace("RestartSec", "RestartSecs"), tmp_path)[1]


def test_the_unit_gives_serve_flags_that_it_knows():
    _, name, *flags = UNIT.partition("ExecStart=")[2].partition(" $")[0].split()
    given = command.make_context(name, flags).params
    assert (name, given["data"]) == ("serve", Path("/var/lib/judgewatch"))
