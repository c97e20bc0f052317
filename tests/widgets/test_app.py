import re
from base64 import b64decode

from threatmodel import api
from threatmodel.workspace.example import create_empty


def test_one_broken_department_is_named_and_the_rest_still_work(shop, write):
    write("shop/departments/legal.yaml", "sources: [")
    app = api.app(shop)
    assert len(app.pages["Paths"].listed) == 2
    assert "Left out as broken: legal" in app.pages["Paths"].graph.screen["note"]
    app.switch_to("Simulator")
    assert "legal did not load" in app.pages["Simulator"].alarms.value
    assert app.pages["Simulator"].replay.summary()["ask"] == 1


def test_a_tab_follows_the_files_and_the_simulator_keeps_its_edits(shop, write):
    app = api.app(shop)
    app.switch_to("Simulator")
    app.pages["Simulator"].editor.rewrite("{match: {tool: pay}, effect: ask}")
    write("shop/traces/more.jsonl", '{"session": "new", "agent": "clerk", "tool": "pay"}')
    app.switch_to("Simulator")
    assert app.pages["Simulator"].replay.summary()["ask"] == 4


def test_a_broken_organization_file_is_explained_and_the_app_recovers(shop, write, said):
    write("shop/organization.yaml", "mode: enforse")
    app = api.app(shop)
    assert "Did you mean 'enforce'?" in said(app.status)
    write("shop/organization.yaml", "mode: enforce\n")
    app.switch_to("Paths")
    assert not app.status.blocks
    assert len(app.pages["Paths"].listed) == 2


def test_the_report_is_a_download_that_goes_when_another_scope_is_chosen(shop):
    app = api.app(shop)
    app.switch_to("Report")
    reporter = app.pages["Report"]
    reporter.scope.index = 1
    reporter.make()

    page = b64decode(re.search('base64,([^"]+)"', reporter.result.value)[1]).decode()
    assert f"Department {reporter.scope.label}: may we enforce?" in page
    reporter.scope.index = 0
    assert not reporter.result.blocks


def test_an_empty_workspace_opens_on_the_uploader(tmp_path):
    create_empty(tmp_path)
    app = api.app(tmp_path)
    assert app.tabs.value == "Upload"
    assert not app.status.blocks
