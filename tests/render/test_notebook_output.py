import re
from pathlib import Path
from tempfile import gettempdir

import pytest

from threatmodel.core.errors import InputError, Location
from threatmodel.core.files import save
from threatmodel.core.findings import Finding
from threatmodel.core.notebook_steps import EXAMPLE_PREFIX
from threatmodel.render.blocks import Callout, Details, Heading, Table, Text
from threatmodel.render.html import to_html, to_notebook, to_widget
from threatmodel.render.markdown import to_markdown
from threatmodel.render.result import Excerpt


def hovers(*blocks):
    return re.findall(r'class="tm-term" title="[^"]+">(\w+)<', to_html(blocks))


def folded_away(html):
    return re.sub(r"(?s)</summary>.*?</details>", "", html.partition("</style>")[2])


def warning(check, severity, name):
    message = f"About {name}. At length."
    return Finding(check, severity, message, (name,), location=Location("a.yaml"), remedy="Mend.")


def test_a_term_is_explained_once_and_never_inside_a_name():
    names = Text('hr.source, taint-missed, {"path": 1} and gate.md')

    assert hovers(names) == []
    assert hovers(Text("Two sinks, one sink (a tier)."), Table(["Gate"], [])) == [
        *("sinks", "tier", "Gate")
    ]


def test_text_around_a_term_stays_text():
    assert "&lt;b&gt; <span" in to_html([Text("<b> sink </b>")])


def test_a_warning_is_one_line_below_the_answer_and_a_grave_one_is_never_folded_with_others():
    mild = [warning("unbound-department", "medium", name) for name in "abc"]
    grave = warning("broken-department", "critical", "legal")
    result = Excerpt((Heading("Title"), Callout("The answer."), Text("More.")), (grave, *mild))

    seen = folded_away(result._repr_html_())

    assert seen.index("The answer.") < seen.index("About legal.") < seen.index("More.")
    assert "3 things limit this answer" in seen
    assert "At length" not in seen
    assert result._repr_html_().count("At length. Mend. In a.yaml.") == 4
    assert repr(result).index("The answer.") < repr(result).index("About legal. At length.")


def test_where_nothing_folds_details_are_shown():
    assert to_markdown([Details("Why", [Text("Because.")])]) == "Why\n\nBecause.\n"


def test_a_notebook_is_told_a_step_that_it_can_take(write):
    advice = [Text("See 'threatmodel paths --ladder'.")]
    with pytest.raises(InputError) as refused:
        save(write("report.html", ""), "")

    assert "See workspace.ladder()." in to_notebook(advice)
    assert "--ladder" in to_html(advice)
    assert "--force" in str(refused.value)
    assert "overwrite=True" in refused.value._render_traceback_()[0]


def test_a_widget_is_told_a_step_of_the_notebook_or_the_app_that_it_is_in(monkeypatch):
    advice = [Text("It would block; try --mode enforce. See 'threatmodel lint'.")]
    assert "See workspace.lint()." in to_widget(advice)

    monkeypatch.setenv("VOILA_REQUEST_URL", "/")
    shown = to_widget(advice)
    assert "in the Simulator tab" in shown and "--mode" not in shown
    assert "(a command for IT)" in shown


def test_a_lesson_names_the_examples_files_without_their_temporary_folder():
    file = Path(gettempdir(), f"{EXAMPLE_PREFIX}a_1", "company.md")

    assert "In company.md:9." in to_notebook([Details("Why", [Text(f"In {file}:9.")])])
