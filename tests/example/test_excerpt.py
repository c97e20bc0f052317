import pytest

import threatmodel as tm
from threatmodel.render.result import excerpt
from threatmodel.workspace.example import create_example


@pytest.fixture
def company(tmp_path):
    create_example(tmp_path)
    return tm.load(tmp_path)


def test_the_opening_has_the_answer_and_says_that_there_is_more(company):
    text = repr(excerpt(company.replay()))

    assert "These rules interrupt" in text
    assert "The result goes on" in text
    assert "By rule" not in text


def test_a_section_keeps_its_tables_and_a_table_stands_alone(company):
    section, table = (repr(excerpt(company.replay(), part)) for part in ("asks and", "By rule"))

    assert "By rule" in section and "By tool" in section
    assert "Asks per week" not in section
    assert "confirm-every-order" in table and "By tool" not in table


def test_a_part_that_is_not_there_is_named_with_the_nearest(company):
    with pytest.raises(tm.InputError, match="Did you mean 'finance'"):
        excerpt(company.inventory(), "finanse")


@pytest.mark.parametrize("part", [None, "hr"])
def test_a_broken_department_is_still_reported(company, write, tmp_path, part):
    write("departments/legal.yaml", "sources: [")

    assert "legal" in repr(excerpt(tm.load(tmp_path, lenient=True).inventory(), part))
