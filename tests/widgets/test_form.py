import pytest

import threatmodel as tm
from threatmodel.widgets.fields import Field
from threatmodel.widgets.form import Form
from threatmodel.workspace.departments.department_file import read_department_file
from threatmodel.workspace.departments.questions import Question
from threatmodel.workspace.departments.saving import convert


@pytest.fixture
def form(shop):
    return Form(shop)


def field(form, section, name, *keys):
    form.section.value = section
    form.entries.value = name
    return form.fields[section, name, *keys]


def add(form, section, name):
    form.section.value, form.new_name.value = section, name
    form.add()


def inventory(shop):
    return tm.load(shop).model.inventory


def test_an_answer_is_saved_and_is_there_when_the_form_is_opened_again(form, shop):
    field(form, "sinks", "payments", "approver").control.value = "Owner: #1, 店長"
    form.save()
    assert field(Form(shop), "sinks", "payments", "approver").control.value == ("Owner: #1, 店長")


@pytest.mark.parametrize("suffix", [".yaml", ".xlsx"])
def test_saving_keeps_all_that_was_not_edited(shop, suffix):
    path = shop / "departments/shop.yaml"
    if suffix == ".xlsx":
        convert(path, path.with_suffix(suffix))
        path.unlink()
    before = read_department_file(path.with_suffix(suffix)).written
    form = Form(shop)
    for section in ("sources", "sinks", "tools", "agents"):
        form.section.value = section
    form.section.value = ""
    form.fields["owner",].control.value = "Shop lead"
    form.save()
    after = read_department_file(path.with_suffix(suffix)).written
    assert dict(after) == dict(before) | {"owner": "Shop lead"}


def test_saving_keeps_comments(form, shop):
    field(form, "sources", "mail", "written_by").control.value = "partner"
    form.save()
    text = (shop / "departments/shop.yaml").read_text("utf-8")
    assert all(part in text for part in ("partner", "# Anyone can write", "# Written by the shop"))


def test_a_mistake_is_shown_by_its_question_and_nothing_is_saved(form, shop, said):
    before = (shop / "departments/shop.yaml").read_bytes()
    reads = field(form, "tools", "read_mail", "reads")
    reads.control.value = "mial"
    assert "Did you mean 'mail'?" in said(reads.remark)
    assert form.entries.label == "⚠ read_mail"
    form.save()
    assert "Not saved" in said(form.status)
    assert (shop / "departments/shop.yaml").read_bytes() == before
    form.section.value = "sinks"
    assert "mial" in said(form.others)


def test_a_sink_that_stays_keeps_its_destination(form, shop):
    field(form, "tools", "send", "writes").control.value = "payments, letters"
    field(form, "tools", "send", "writes", 0, "when").control.value = 'kind: ["refund*", x]'
    form.save()
    payments, letters = inventory(shop).tools["shop.send"].writes
    assert payments.when == (("kind", ("refund*", "x")),)
    assert letters.destination.arguments == ("to", "cc")


def test_a_new_department_with_no_answers_counts_as_the_worst_case(form, shop):
    form.new_department.value = "legal"
    form.create()
    add(form, "sources", "letters")
    add(form, "sinks", "contracts")
    form.save()
    path = tm.load(shop).paths().pair("legal.letters", "legal.contracts")
    assert (path.gate, path.severity, path.tier) == ("open", "critical", "never")


@pytest.mark.parametrize("suffix", [".yaml", ".xlsx"])
def test_names_with_commas_and_slashes_work_and_references_follow_them(shop, suffix):
    if suffix == ".xlsx":
        convert(shop / "departments/shop.yaml", shop / "departments/shop.xlsx")
        (shop / "departments/shop.yaml").unlink()
    form = Form(shop)
    form.fields["sources", "mail"].control.value = "quotes, orders"
    add(form, "sources", "web")
    field(form, "tools", "read_mail", "reads").control.value += ", web"
    form.save()
    assert inventory(shop).tools["shop.read_mail"].reads == ("shop.quotes, orders", "shop.web")
    form.new_department.value = "R&D/QA"
    add(form, "sinks", "notes")
    field(form, "sinks", "notes", "feeds").control.value = "shop.quotes, orders"
    form.save()
    assert inventory(shop).sinks["R&D/QA.notes"].feeds_sources == ("shop.quotes, orders",)


def test_another_departments_references_follow_a_new_name(shop, write):
    write("shop/departments/legal.yaml", "sinks: {notes: {feeds: [Shop.Mail]}}  # Ask Kim.")
    form = Form(shop, "shop")
    form.rename("inbox")
    form.save()
    assert inventory(shop).sinks["legal.notes"].feeds_sources == ("shop.inbox",)
    assert "# Ask Kim." in (shop / "departments/legal.yaml").read_text("utf-8")


@pytest.mark.parametrize("section", ["sources", "sinks"])
def test_a_store_stays_fed_when_one_of_its_sides_is_renamed(shop, write, section):
    store = "sources: {notes: {}}\nsinks: {notes: {feeds: [notes]}, drafts: {feeds: [notes]}}"
    write("shop/departments/legal.yaml", store)
    form = Form(shop, "legal")
    form.editing.rename(section, "notes", "memos")
    form.save()
    source, sink = ("memos", "notes") if section == "sources" else ("notes", "memos")
    sinks = inventory(shop).sinks
    assert sinks[f"legal.{sink}"].feeds_sources == (f"legal.{source}",)
    assert sinks["legal.drafts"].feeds_sources == (f"legal.{source}",)
    assert sinks["legal.drafts"].feeds_sinks == (f"legal.{sink}",)


def test_a_double_click_removes_one_entry_with_its_references_and_undo_brings_both_back(form):
    field(form, "sinks", "payments", "approver")
    form.remove()
    form.remove()
    assert list(form.editing.data["sinks"]) == ["letters"]
    assert form.editing.problems() == []
    form.undo()
    assert form.editing.get(("tools", "pay", "writes")) == [{"sink": "payments"}]


def test_a_reload_loses_nothing_even_of_a_department_that_was_never_saved(form, shop, said):
    form.new_department.value = "legal"
    form.new_name.value = "letters"
    again = Form(shop)
    assert "Unsaved answers from earlier are back" in said(again.status)
    again.save()
    assert "legal.letters" in inventory(shop).sources
    assert not Form(shop, "legal").editing.edits


def test_the_picture_grows_before_anything_is_saved(form, said):
    assert "1 serious outcome" in said(form.picture.answer)
    add(form, "sinks", "prices")
    assert "2 serious outcomes" in said(form.picture.answer)


def test_an_edit_of_what_someone_else_removed_is_dropped_and_said(form, shop, said):
    other = Form(shop)
    field(form, "sinks", "payments", "approver").control.value = "Owner"
    other.editing.remove("sinks", "payments")
    other.save()
    form.refresh()
    assert "1 change no longer fitted" in said(form.status)
    assert "payments" not in form.editing.data["sinks"]


def test_unsaved_edits_survive_a_look_at_another_department(shop, write):
    other = write("shop/departments/legal.yaml", "department: legal")
    form = Form(shop, "shop")
    own = form.department.value
    field(form, "sinks", "payments", "approver").control.value = "Owner"
    form.department.value = other
    form.department.value = own
    assert field(form, "sinks", "payments", "approver").control.value == "Owner"
    form.discard()
    assert field(form, "sinks", "payments", "approver").control.value == ""


def test_what_someone_else_saved_meanwhile_is_not_overwritten(form, shop, said):
    other = Form(shop)
    field(other, "sinks", "letters", "approver").control.value = "Clerk"
    other.save()
    field(form, "sinks", "payments", "approver").control.value = "Owner"
    form.save()
    assert "changed by someone else" in said(form.status)
    form.save()
    assert [sink.approver for sink in inventory(shop).sinks.values()] == ["Owner", "Clerk"]


def test_removing_what_another_department_uses_is_refused(shop, write, said):
    write("shop/departments/legal.yaml", "agents: {lawyer: {tools: [shop.send]}}")
    form = Form(shop, "shop")
    field(form, "agents", "clerk", "tools").control.value = "read_mail, pay"
    field(form, "tools", "send", "reads")
    form.remove()
    form.save()
    assert "would break legal.yaml:1. It still needs 'shop.send'" in said(form.others)
    assert "Did you mean" not in said(form.others)
    assert "shop.send" in inventory(shop).tools


def test_a_broken_file_is_shown_as_broken_and_the_others_can_be_edited(shop, write, said):
    broken = write("shop/departments/legal.yaml", "sinks: {a: {severty: high}}")
    form = Form(shop, "legal")
    assert form.department.label == "legal (broken)"
    assert "Did you mean 'severity'?" in form.status.blocks[1].rows[0][1]
    form.department.value = shop / "departments/shop.yaml"
    field(form, "sinks", "payments", "approver").control.value = "Owner"
    form.save()
    assert "Saved" in said(form.status)
    assert broken.read_text("utf-8") == "sinks: {a: {severty: high}}"


def test_an_edit_beside_a_masked_credential_keeps_the_credential():
    answers = []
    original = "Logs in with password=" + "hunter2" * 2
    box = Field(Question("description", "Description", ""), original, answers.append).control
    assert "hunter2" not in box.value
    box.value += " daily"
    assert answers == [f"{original} daily"]
