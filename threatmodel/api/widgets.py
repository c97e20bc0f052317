"""The widgets, from Python. Each is shown by being a cell's last line."""

from pathlib import Path

from threatmodel.api.workspace import File, Workspace, own_traces
from threatmodel.core.errors import InputError
from threatmodel.paths.worst_outcomes import find_paths
from threatmodel.replays.overview.result import Given, as_traces
from threatmodel.widgets.app import App
from threatmodel.widgets.explorer import Explorer
from threatmodel.widgets.form import Form
from threatmodel.widgets.simulator import Simulator
from threatmodel.widgets.upload import Uploader
from threatmodel.workspace.folder import organization_file


def explorer(workspace: Workspace, scope: str | None = None) -> Explorer:
    """The picture, over a table of the paths through whatever is clicked."""
    return Explorer(find_paths(workspace.model, scope))


def simulator(workspace: Workspace, traces: Given | None = None) -> Simulator:
    """Edit rules, marks and modes, and see the asks and the paths change."""
    if traces is None:
        return Simulator(workspace.model, lambda: workspace.traces().model)
    named = as_traces(traces, workspace.model)
    return Simulator(workspace.model, lambda: named)


def form(workspace: Workspace | File, department: str | None = None) -> Form:
    """Edit and save the departments' files."""
    return Form(_root(workspace), department)


def uploader(workspace: Workspace | File) -> Uploader:
    """Take workbooks and traces into the workspace's folder."""
    return Uploader(_root(workspace))


def app(workspace: Workspace | File = ".") -> App:
    """The four widgets and the report, as tabs. They follow changes to the workspace's files."""
    return App(_root(workspace), lambda model: as_traces(own_traces(model), model))


def _root(workspace: Workspace | File) -> Path:
    root = workspace.model.root if isinstance(workspace, Workspace) else Path(workspace)
    if root is None:
        raise InputError("This widget saves files, so it needs a workspace's folder.")
    organization_file(root)
    return root
