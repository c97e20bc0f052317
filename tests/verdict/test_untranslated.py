import threatmodel as tm


def test_a_rule_in_a_transcripts_spelling_is_pointed_out_by_every_answer(co):
    match = {"tool": "write", "args": {"file_path": "*.env"}}
    co.top["rules"].append({"id": "keep-env", "match": match, "effect": "deny"})
    workspace = tm.load(co.save())
    answers = (workspace.replay().warnings, workspace.paths().warnings, co.check().caveats)
    for findings in answers:
        assert [each.rule for each in findings if each.check == "untranslated-name"] == ["keep-env"]
