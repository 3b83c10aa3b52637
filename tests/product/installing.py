"""Makes clean environments, and installs into them as users do."""

import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def new_python(folder):
    """It has no pip of its own, which would take seconds to put there."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    return folder / "venv/bin/python"


def pip(python, *arguments):
    command = [sys.executable, "-m", "pip", "--quiet", "--python", python, *arguments]
    subprocess.run(list(map(str, command)), check=True)


def wheel(project, folder):
    built = Path(tempfile.mkdtemp(dir=folder))
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", built, project)
    (found,) = built.iterdir()
    return found
