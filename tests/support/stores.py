"""Stores that take a while to make. Each is made once a run, and each test gets a copy."""

import json
import os
import shutil

import pytest
from filelock import FileLock

from tests.support.commands import run


@pytest.fixture
def copy_of(request, tmp_path_factory):
    """`copy_of(name, make, folder)` fills the folder as `make(folder)` would."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def copy(name, make, folder):
        if request.config.getoption("cluster"):  # The verdicts are not in the folder.
            make(folder)
            return
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                make(draft := tmp_path_factory.mktemp("draft"))
                draft.rename(shared / name)
        shutil.copytree(shared / name, folder, dirs_exist_ok=True)

    return copy


@pytest.fixture
def study(reference_data, data, copy_of):
    """Imports a published study into `data`, and gives its reference figures."""

    def imported(name):
        source = reference_data / "studies" / name

        def make(folder):
            for kind in ("verdicts", "labels"):
                run("import", kind, source / f"{kind}.csv.gz", "--data", folder)

        copy_of(f"study-{name}", make, data)
        return json.loads((source / "expected.json").read_text())

    return imported
