"""What a command or a page needs to know before it asks anything else."""

from dataclasses import dataclass

from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.schema import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    settings_file: str | None
    settings_problem: str | None  # Why the file's newest edit is not in force.
    cluster_warning: str | None  # Why the newest verdicts may be missing.
    serving: bool
    simulated: bool


@operation
def context(ws: Workspace) -> Context:
    return Context(
        settings=ws.settings,
        settings_file=str(ws.folder.settings_file.resolve()) if ws.folder else None,
        settings_problem=ws.settings_problem,
        cluster_warning=ws.verdicts.delay_warning(),
        serving=ws.serving,
        simulated=ws.folder is not None and ws.folder.demo_mark.exists(),
    )
