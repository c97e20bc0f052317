import re
from pathlib import Path

import pytest

from threatmodel.core.bundled import bundled
from threatmodel.workspace.departments.department_file import read_department_file

TEMPLATES = bundled("department_templates")
NAMES = ["blank", "engineering", "finance", "hr", "it", "procurement", "production"]


def text_of(name):
    return (TEMPLATES / f"{name}.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", NAMES)
def test_each_workbook_says_what_its_yaml_says(name):
    workbook, original = (
        read_department_file(TEMPLATES / f"{name}{suffix}") for suffix in (".xlsx", ".yaml")
    )

    assert not workbook.problems
    assert workbook.written == original.written, "Run `threatmodel convert --force` again."


@pytest.mark.parametrize("name", NAMES)
def test_a_template_alone_loads_and_names_each_department_that_it_awaits(cli, write, name):
    write("organization.yaml", "")
    write(f"departments/{name}.yaml", text_of(name))

    run = cli("inventory")

    assert run.code == 0
    awaited = re.findall(r"Delete this line if you have no `(\w+)`", text_of(name))
    named = "".join(re.findall(r"passes text on to (.*), which nobody", run.err))
    assert re.findall(r"'(\w+)'", named) == awaited


def test_the_blank_templates_examples_make_a_path_once_uncommented(cli, write):
    write("organization.yaml", "")
    write(Path("departments", "service.yaml"), text_of("blank").replace("\n  # ", "\n  "))

    (path,) = cli("paths", "--format", "json").json

    assert (path["source"], path["sink"]) == ("service.customer_letters", "service.refunds")
