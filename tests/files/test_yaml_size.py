import json

import pytest

from failrate.errors import BadInput
from failrate.files.yaml import read_yaml
from failrate.files.yaml_size import surely_more_values

MANY = {
    "flow": "a: [" + "1," * 200 + "1]\n",
    "nested flow": "a: &x [" + "[1,2]," * 70 + "1]\n",
    "flow on many lines": "a:\n  - [1, 2, 3, 4]\n" + "  - {a: 1, b: 2, c: 3}\n" * 70,
    "block": "a:\n" + "- 1\n" * 200,
    "empty items": "-\r\n" * 200,
    "keys": "".join(f"k{n}: it's {n}\n" for n in range(200)),
    "json": json.dumps({"a": [{"b": "c"}] * 200}, indent=2),
}
FEW = {
    "plain text": "a: " + "one, [two, three], " * 200 + "end\n",
    "double quotes": 'a: ["' + 'x, \\" y, ' * 200 + '"]\n',
    "single quotes": "b: it's\na: ['" + "x, '' y, " * 200 + "']\n",
    "tagged": 'a: [!!str &n "' + "x, " * 200 + '"]\n',
    "block scalar": "a: |- # note\n" + "  - [1, 2]\n\n  k: v\n" * 200 + "b: 1\n",
    "block scalar, CRLF": "- a: >\r\n" + "    - [1, 2]\r\n\r\n" * 200,
    "comments": "a: [\n" + "  # 1, 2, 3\n" * 200 + "  1]\n",
    "pretty json": json.dumps({f"k{n}": "a, b" for n in range(90)}, indent=2),
}


@pytest.mark.parametrize("name", MANY)
def test_many_values_are_seen_without_parsing(name):
    assert surely_more_values(MANY[name], 100)


@pytest.mark.parametrize("name", FEW)
def test_commas_and_dashes_in_text_are_not_values(name, tmp_path):
    (tmp_path / "a.yaml").write_text(FEW[name])
    assert len(read_yaml(tmp_path / "a.yaml").lines) < 100
    assert not surely_more_values(FEW[name], 100)


def test_five_million_values_are_refused_for_their_number(tmp_path):
    (tmp_path / "a.yaml").write_text("cases: [" + "1," * 5_000_000 + "1]\n")
    with pytest.raises(BadInput, match="over 1,000,000 values") as refusal:
        read_yaml(tmp_path / "a.yaml")
    assert "alias" not in str(refusal.value)
    assert refusal.value.line is None  # It was never parsed.
