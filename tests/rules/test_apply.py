"""`apply` makes a candidate the workspace's own."""

import threatmodel as tm


def answers(workspace):
    gates = [(path.source, path.sink, path.gate) for path in workspace.paths()]
    return gates, workspace.replay().summary()


def test_the_workspace_then_answers_as_it_did_with_the_candidate(tmp_path, cli):
    tm.create_workspace(tmp_path)
    candidate, top = tmp_path / "candidates/good.yaml", tmp_path / "organization.yaml"
    top.write_text(f"# Agreed in March\n{top.read_text()}")
    today, wanted = answers(tm.load(tmp_path)), answers(tm.load(tmp_path).with_candidate(candidate))
    assert today != wanted

    shown = cli("apply", candidate, "-w", tmp_path, "--dry-run")
    assert (shown.code, "+" in shown.out) == (0, True)
    assert answers(tm.load(tmp_path)) == today

    assert cli("apply", candidate, "-w", tmp_path).code == 0
    assert answers(tm.load(tmp_path)) == wanted
    assert top.read_text().startswith("# Agreed in March")
    assert not (tmp_path / ".threatmodel").exists()
