import io

from threatmodel.render.blocks import Bullets, Callout, Code, Heading, Table, Text
from threatmodel.render.html import to_html
from threatmodel.render.terminal import print_blocks

SECRET = "not" + "-a-real-one"
PLANTED = f"<img src=x> [red]a[/red] \x1b[2J https://me:{SECRET}@host.example/"
BLOCKS = [
    Heading(PLANTED),
    Text(PLANTED),
    Callout(PLANTED),
    Bullets([PLANTED]),
    Code(PLANTED),
    Table([PLANTED], [[PLANTED]], title=PLANTED),
]


def in_terminal(blocks):
    stream = io.StringIO()
    print_blocks(blocks, stream)
    return stream.getvalue()


def test_planted_text_stays_text_on_a_page():
    html = to_html(BLOCKS)
    assert html.count("&lt;img src=x&gt;") == 8
    assert not any(live in html for live in ("<img", "\x1b", SECRET))


def test_planted_text_stays_text_in_a_terminal():
    text = in_terminal(BLOCKS)
    assert text.count(r"[red]a[/red] \x1b[2J") == 8
    assert not any(live in text for live in ("\x1b", SECRET))


def test_a_long_table_says_how_many_rows_it_leaves_out():
    table = Table(["n"], [[number] for number in range(30)], limit=10)
    assert "20 more, of 30" in " ".join(in_terminal([table]).split())
    assert "20 more, of 30" in to_html([table])
