"""What the workbench works out for one version of the rules."""

import threatmodel as tm
from threatmodel.widgets.bench.results import Results


def test_its_picture_has_the_flows_that_the_librarys_has(tmp_path):
    tm.create_workspace(tmp_path)
    workspace = tm.load(tmp_path)
    paths = Results(workspace.model, lambda: workspace.traces().model).paths

    assert paths.find_walked()
    assert paths.find_walked() == workspace.paths().find_walked()
