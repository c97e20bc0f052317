"""The commands, the report and the exports."""

import hashlib
import json
import shutil
import subprocess

import jsonschema
import pytest
from markdown_it import MarkdownIt
from openpyxl import load_workbook

from threatmodel.workspace.example import create_example

ENDINGS = ("html", "md", "sarif", "xlsx", "otm.json", "json")
DAY = ("--date", "2027-03-15")
SECRET = "ghp_" + "Fake0" * 7 + "x"
HOSTILE = (
    "=1+1 <script>document.title='run'</script><img src=//x.example/a> \x1b[2J "
    f"![a](https://x.example/b) www.x.example | `c` {SECRET}"
)
MARKUP = f"=<img src=x> {SECRET}"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdict") / "example"
    create_example(folder)
    return folder


def test_the_example_becomes_ready_by_its_good_candidate(cli, example):
    today = cli("check", "-w", example, "--format", "json")
    assert (today.code, today.json["verdict"]) == (1, "not_ready")
    good = example / "candidates" / "good.yaml"
    then = cli("check", "-w", example, "--candidate", good, "--format", "json")
    assert (then.code, then.json["verdict"], then.json["reasons"]) == (0, "ready", [])


@pytest.mark.parametrize("form", ["text", "json", "sarif", "markdown"])
def test_only_ready_exits_0_in_any_format(cli, co, form):
    check = ("check", "-w", co.save(), "--format", form, *DAY)
    assert cli(*check).code == 0
    assert cli(*check, "--since", "2027-03-08").code == 1
    assert cli(*check, "--scope", "sails").code == cli(*check, "--date", "soon").code == 2


def test_options_that_flatter_the_answer_are_said_first(cli, co):
    narrowed = ("--scope", "sales", "--since", "2027-03-02", "--mode", "enforce")
    caveats = cli("check", "-w", co.save(), *narrowed, "--format", "json").json["caveats"]
    loud = {each["check"] for each in caveats if each["severity"] == "high"}
    assert loud == {"other-times", "other-modes"}


def test_a_policy_alone_is_never_ready(cli, co, write):
    policy = write("p.yaml", "[]")
    run = cli("check", co.save() / "traces", "--policy", policy, "--format", "json")
    assert [each["check"] for each in run.json["reasons"]] == ["no-agents"]
    assert cli("report", co.root / "traces", "--policy", policy, "-o", "r.html").code == 0


def test_a_saved_check_is_compared_and_never_overwritten(cli, co):
    cli("check", "-w", co.save(), "--save", "then.json")
    assert cli("check", "-w", co.root, "--save", "then.json").code == 2
    assert "Nothing has changed" in cli("check", "-w", co.root, "--earlier", "then.json").out


@pytest.mark.parametrize("ending", ["html", "xlsx", "otm.json"])
def test_the_same_inputs_give_the_same_bytes_in_any_folder(cli, co, tmp_path, ending):
    co.top["rules"].append({"match": {"tool": "look_up"}, "effect": "ask"})
    shutil.copytree(co.save(), tmp_path / "copy")
    cli("report", "-w", co.root, "-o", f"a.{ending}", *DAY)
    cli("report", "-w", "copy", "-o", f"b.{ending}", *DAY)
    assert (tmp_path / f"a.{ending}").read_bytes() == (tmp_path / f"b.{ending}").read_bytes()


def test_the_report_records_every_input_as_it_was_read(co, tmp_path):
    co.write("accepted.yaml", "accepted: []")
    result = co.check()
    files = [path for path in co.root.rglob("*") if path.is_file()]
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    co.write("organization.yaml", "organization: Edited since")
    co.write("accepted.yaml", "# Edited since")
    result.save(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert len(digests) == 4
    assert all(digest in text for digest in digests)


def test_a_trace_that_grew_after_it_was_read_gets_no_digest(co, tmp_path):
    result = co.check()
    co.work(1)
    grown = hashlib.sha256((co.save() / "traces" / "calls.jsonl").read_bytes()).hexdigest()
    result.save(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert grown not in text
    assert "has changed since it was read" in text


@pytest.mark.parametrize("ending", ["html", "xlsx", "otm.json"])
def test_it_does_not_matter_how_files_outside_the_workspace_are_named(cli, co, write, ending):
    trace = write("else/t.jsonl", (co.save() / "traces" / "calls.jsonl").read_text() + "damaged\n")
    change = write("else/c.yaml", "rules: [{effect: ask}]")
    first, second = (trace.with_name(f"{name}.{ending}") for name in "ab")
    cli("report", trace, "--candidate", change, "-w", co.root, "-o", first, *DAY)
    cli(
        "report", "else/t.jsonl", "--candidate", "co/../else/c.yaml", "-w", "co", "-o", second, *DAY
    )
    assert first.read_bytes() == second.read_bytes()


def test_one_kind_of_caveat_does_not_crowd_the_others_off_the_first_page(co, tmp_path):
    co.sales["tools"] |= {f"spare_{number}": {"writes": ["refunds"]} for number in range(5)}
    co.work(2, label="attack")
    co.check(date="2027-03-15").save(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert text.index("attacks that are on record") < text.index("sales.spare_1")
    assert "The details have 4 more like this." in text


def test_sarif_points_at_the_line_and_suppresses_what_is_accepted(cli, co):
    co.top["rules"] = []
    co.accept(co.check().reasons[0])
    result = cli("check", "-w", co.root, "--format", "sarif", *DAY).json["runs"][0]["results"][0]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "co/departments/sales.yaml"
    lines = (co.root / "departments" / "sales.yaml").read_text().splitlines()
    assert lines[place["region"]["startLine"] - 1].strip() == "refunds:"
    assert result["suppressions"][0]["justification"] == "Sales lead: Refunds are small"
    assert {"LLM01:2026", "AML.T0053:2026.11"} <= set(result["properties"]["tags"])


@pytest.mark.parametrize(
    ("ending", "schema"),
    [("sarif", "sarif-schema-2.1.0.json"), ("otm.json", "otm-0.2.0.schema.json")],
)
def test_exports_fit_their_schemas(cli, example, hostile, shared, tmp_path, ending, schema):
    rules = json.loads((shared / "data" / "schemas" / schema).read_bytes())
    for folder in (example, hostile.root):
        cli("report", "-w", folder, "-o", f"r.{ending}", "--force")
        jsonschema.validate(json.loads((tmp_path / f"r.{ending}").read_bytes()), rules)


def test_every_id_that_the_threat_model_uses_exists(cli, example, tmp_path):
    cli("report", "-w", example, "--scope", "it", "-o", "r.otm.json")
    model = json.loads((tmp_path / "r.otm.json").read_bytes())
    ends = {flow[end] for flow in model["dataflows"] for end in ("source", "destination")}
    assert ends and ends <= {each["id"] for each in model["components"]}
    used = {each["threat"] for component in model["components"] for each in component["threats"]}
    assert used and used == {each["id"] for each in model["threats"]}


@pytest.fixture
def hostile(co):
    """Markup, a formula, an escape and a credential wherever a user can write."""
    co.top["organization"] = co.sales["owner"] = co.top["rules"][0]["id"] = HOSTILE
    refunds = co.sales["sinks"]["refunds"]
    refunds |= {"outcome": HOSTILE, "approver": HOSTILE, "description": HOSTILE}
    for name in ("one", "two"):
        co.sales["sinks"][name] = {**refunds, "tier": "never"}
    writes = [{"sink": name, "when": {"text": HOSTILE.replace("[", "")}} for name in ("one", "two")]
    co.sales["tools"]["look_up"]["writes"] = writes
    co.work(40, "read_mail", "refund")
    co.sales["sources"][MARKUP] = {"written_by": "stranger"}
    co.sales["tools"][MARKUP] = {"reads": [MARKUP], "writes": ["one"]}
    co.sales["agents"][MARKUP] = {"tools": [MARKUP]}
    co.sales["department"] = MARKUP
    co.work(1, HOSTILE)
    co.work(1, agent=HOSTILE)
    co.accept(co.check().reasons[0], owner=HOSTILE, reason=HOSTILE)
    return co


def test_no_output_holds_a_credential_or_an_escape(cli, hostile, tmp_path):
    result = hostile.check()
    texts = [cli("check", "-w", hostile.root).out, result._repr_html_()]
    for ending in ENDINGS:
        result.save(file := tmp_path / f"r.{ending}")
        if ending == "xlsx":
            cells = [cell for page in load_workbook(file) for row in page.rows for cell in row]
            assert "f" not in {cell.data_type for cell in cells}
            texts.append(" ".join(str(cell.value) for cell in cells))
        else:
            texts.append(file.read_text(encoding="utf-8"))
    for text in texts:
        assert "1+1" in text
        assert "Fake0Fake0" not in text
        assert "\x1b" not in text


def test_markdown_keeps_what_users_wrote_as_text(cli, hostile):
    text = cli("check", "-w", hostile.root, "--format", "markdown").out
    tokens = MarkdownIt().enable("table").parse(text)
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline <= {"text", "strong_open", "strong_close"}
    assert "://" not in text
    assert "www." not in text


def test_the_report_runs_and_fetches_nothing(hostile, page, tmp_path):
    hostile.check().save(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("script, img, a, iframe").count() == 0
    assert "<script>" in page.inner_text("h1")
    assert page.locator("figure svg").count() == 2
    assert page.outside == []


def test_a_lead_signs_on_the_first_printed_page(cli, co, example, page, program, tmp_path):
    del co.sales["tools"], co.sales["agents"]
    co.calls.clear()
    for folder, scope in ((example, "procurement"), (co.save(), "sales")):
        assert cli("report", "-w", folder, "--scope", scope, "-o", "r.html", "--force").code == 0
        page.goto((tmp_path / "r.html").as_uri())
        page.pdf(path=tmp_path / "r.pdf", format="Letter")
        command = [program("pdftotext"), "-l", "1", "r.pdf", "-"]
        text = subprocess.run(command, capture_output=True, check=True).stdout.decode()
        assert f"Department {scope}: may we enforce?" in text
        assert "Signed" in text
