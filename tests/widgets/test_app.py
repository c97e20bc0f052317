import re
from base64 import b64decode

from threatmodel import api
from threatmodel.workspace.department_store import DepartmentStore
from threatmodel.workspace.example import create_empty

LEGAL = "sources: {memos: {written_by: employee}}\nsinks: {contracts: {}}\n"


def test_one_broken_department_is_named_and_the_rest_still_work(shop, write, said):
    write("shop/departments/legal.yaml", "sources: [")
    app = api.app(shop)
    assert "leaves out legal" in said(app.pages["Home"].standing)
    assert app.pages["Home"].progress[0].standing.text == "Left out of every result"
    app.switch_to("Report")
    app.pages["Report"].make()
    assert "leaves out legal" in app.pages["Report"].page.value
    app.switch_to("Paths")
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

    page = b64decode(re.search('base64,([^"]+)"', reporter.link.value)[1]).decode()
    assert f"Department {reporter.scope.label}: may we enforce?" in page
    assert "By signing I confirm" in reporter.page.value
    assert str(reporter.page.blocks[0].html()) in page
    reporter.scope.index = 0
    assert not reporter.link.blocks + reporter.page.blocks


def test_the_report_and_the_uploads_picture_have_what_someone_else_saved(shop, write, said):
    app = api.app(shop)
    app.switch_to("Report")
    file = shop / "departments/shop.yaml"
    write(file, file.read_text("utf-8").replace("Money is lost", "The till is emptied"))
    app.pages["Report"].make()
    assert "The till is emptied" in app.pages["Report"].page.value

    app.switch_to("Upload")
    uploader = app.pages["Upload"]
    uploader.receive(uploader.take_department, [("legal.yaml", LEGAL.encode())])
    assert "No outside text reaches legal" in said(uploader.picture.answer)
    write("shop/departments/legal.yaml", LEGAL.replace("employee", "stranger"))
    app.beat()
    assert "A stranger could cause 1 serious outcome" in said(uploader.picture.answer)


def test_an_empty_workspace_opens_on_a_home_that_claims_nothing(tmp_path, said):
    create_empty(tmp_path)
    app = api.app(tmp_path)
    home = app.pages["Home"]
    assert "Nothing is known yet" in said(home.standing)
    workbook = b64decode(re.search('base64,([^"]+)"', home.link.value)[1])
    assert workbook == (tmp_path / "templates/blank.xlsx").read_bytes()


def test_the_home_shows_each_departments_progress(shop, write, said):
    write("shop/departments/legal.yaml", LEGAL)
    write("shop/departments/new.yaml", "sources: {mail: {}}")
    app = api.app(shop)
    assert [(p.name, p.standing.text, p.next_step) for p in app.pages["Home"].progress] == [
        ("legal", "No outside text reaches it", "Answer 2 open questions"),
        ("new", "Not known yet", "Say what its agents can change"),
        ("shop", "1 outcome that the rules do not stop", "Make its report"),
    ]
    app.switch_to("Paths")
    assert "No outside text reaches legal" in said(app.pages["Paths"].children[-1])


def test_the_home_deletes_a_department_and_restores_it(shop):
    before = (shop / "departments/shop.yaml").read_bytes()
    home = api.app(shop).pages["Home"]
    home.delete(home.progress[0])
    assert home.progress == []
    home.restore(DepartmentStore(shop).earlier()[0])
    assert (shop / "departments/shop.yaml").read_bytes() == before


def test_the_paths_tab_leads_to_the_ways_to_close_its_path(shop):
    app = api.app(shop)
    app.tabs.value = "Paths"
    explorer = app.pages["Paths"]
    explorer.graph.browsing.select(None, 1)
    path = explorer.graph.selected = explorer.graph.browsing.selected
    explorer.closing.click()

    closer = app.pages["Simulator"].closer
    assert app.tabs.value == "Simulator"
    assert f"from {path.source} to {path.sink}" in closer.panel.value
    assert closer.cards
