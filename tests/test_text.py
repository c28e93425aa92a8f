import io

import pytest

from failrate.errors import BadInput
from failrate.report.terminal.console import make_console
from failrate.text import parse_rate, percent


@pytest.mark.parametrize(
    ("rate", "shown"),
    [
        (0, "0%"),
        (1, "100%"),
        (0.1, "10%"),
        (0.1224, "12.2%"),
        (0.00003, "0.003%"),
        (0.99996, "99.996%"),
    ],
)
def test_a_percentage_never_rounds_to_certainty(rate, shown):
    assert percent(rate) == shown


@pytest.mark.parametrize("text", ["0.07", "7%", " 7 % ", 0.07])
def test_a_rate_may_be_a_percentage(text):
    assert parse_rate(text) == 0.07


@pytest.mark.parametrize("text", ["5", "-1%", "nan", "often", True])
def test_what_is_no_rate_is_refused(text):
    with pytest.raises(BadInput):
        parse_rate(text)


def test_escapes_and_markup_reach_the_terminal_as_text():
    file = io.StringIO()
    make_console(file).print("\x1b]0;title\x9b2J [red]x[/red] \u202e")
    assert file.getvalue() == "\\x1b]0;title\\x9b2J [red]x[/red] \\u202e\n"
