import pytest

from failrate.errors import BadInput
from failrate.files.yaml import read_yaml
from support.importing import write


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a: 1\nb:\xa02\nc: 3\n", 2),
        ("a:\n  b:\xa02\n\n  # note\n\n  c: 3\n", 2),
        ("a:\n  - contains:\xa0yes\n", 2),
        ("a:\xa0\n  b: 1\n", 1),
        ("a: 1\nb\xa0: 2\n", 2),
        ("a:\n\xa0\xa0b: 2\n", 2),
        ("a:\n  -\xa0id: 2\n", 2),
        ("a: 1\nb: {c:\xa02}\n", 2),
    ],
)
def test_a_no_break_space_beside_a_key_is_named_on_its_line(tmp_path, text, line):
    with pytest.raises(BadInput, match=f":{line}: .*no-break space"):
        read_yaml(write(tmp_path / "s.yaml", text.encode("utf-8-sig")))


def test_a_no_break_space_in_text_is_text(tmp_path):
    path = write(tmp_path / "s.yaml", "a: Note:\xa0oui\nb: |\n  c:\xa0d\n".encode("utf-8-sig"))
    assert read_yaml(path).data == {"a": "Note:\xa0oui", "b": "c:\xa0d\n"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "{python: app.py:f, url: http://h:1/p?q=1}",
            {"python": "app.py:f", "url": "http://h:1/p?q=1"},
        ),
        ("[Why?, :x, a::b]", ["Why?", ":x", "a::b"]),
        ("&x.y [no, 007, 1.50]", ["no", "007", 1.5]),
    ],
)
def test_yaml_1_2_is_read_whichever_parser_takes_it(tmp_path, text, value):
    assert read_yaml(write(tmp_path / "s.yaml", f"a: {text}")).data == {"a": value}
