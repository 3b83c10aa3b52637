import pkgutil
import re
import subprocess
import sys

from judgewatch.cli import commands


def test_help_lists_every_command_by_job_without_loading_the_scientific_stack():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "judgewatch", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "scipy", "duckdb", "sqlalchemy", "pydantic"}
    by_job = done.stdout.partition("Set up:")[2]
    assert sorted(re.findall(r"^  (\w+)  ", by_job, re.MULTILINE)) == sorted(
        module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)
    )
    assert re.search(r"^Be on call:\n  incidents ", by_job, re.MULTILINE)
