import gc
import os
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings

from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace

pytest_plugins = ["tests.support.commands", "tests.support.browser", "tests.support.stores"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A developer's own settings must not reach the tests.
for name in list(os.environ):
    is_ours = name.startswith(("JUDGEWATCH_", "OTEL_"))
    if is_ours and name not in (
        "JUDGEWATCH_REFERENCE_DATA",
        "JUDGEWATCH_CHROMIUM",
        "JUDGEWATCH_NO_SKIPS",
    ):
        del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--cluster", metavar="TOOLS", help="put the `ws` and `data` stores on Trino")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "cluster" and not config.getoption("cluster")) or None


def pytest_collection_modifyitems(config, items):
    gc.freeze()  # Or each full collection would walk every library again.
    if config.getoption("cluster"):
        items[:] = [item for item in items if not item.get_closest_marker("one_file")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("JUDGEWATCH_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, and CI allows no skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("JUDGEWATCH_REFERENCE_DATA")
    if not folder:
        pytest.skip("JUDGEWATCH_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def house(request):
    from tests.cluster.programs import lakehouse

    with lakehouse(request.config.getoption("cluster")) as running:
        yield running


@pytest.fixture
def new_folder(request, tmp_path):
    """Makes a data folder with no store. With --cluster, each has a namespace of its own."""

    def make(name):
        (folder := tmp_path / name).mkdir()
        if request.config.getoption("cluster"):
            section = request.getfixturevalue("house").settings(f"t{uuid4().hex[:12]}")
            (folder / "judgewatch.toml").write_text(section)
        return folder

    return make


@pytest.fixture
def data(new_folder):
    return new_folder("data")


@pytest.fixture
def ws(new_folder, copy_of):
    """A workspace on a store of its own; `configure` gives it settings."""
    folder = new_folder("workspace")
    copy_of("empty", lambda empty: Workspace(Folder(empty)).close(), folder)
    with Workspace(Folder(folder)) as workspace:
        yield workspace
