import pytest

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.files.yaml import read_yaml
from failrate.spec.perturbations import build_perturbations, resolve_perturbations

TYPOS = {"id": "typos", "typos": {"rate": 0.1}}
TIMEOUT = {"kind": "timeout", "call": 1}


@pytest.fixture
def parse(tmp_path):
    def parse(text, step=resolve_perturbations):
        path = tmp_path / "spec.yaml"
        path.write_text(f"perturbations: {text}\n", encoding="utf-8")
        document = read_yaml(path)
        where = Where(tmp_path, document).at("perturbations")
        return step(document.data["perturbations"], where)

    return parse


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[typos]", TYPOS),
        ("[{typos: true}]", TYPOS),
        ("[{typos: }]", TYPOS),
        ("[{typos: {}}]", TYPOS),
        ("[{typos: 10%}]", TYPOS),
        ("[{typos: {rate: 0.1}}]", TYPOS),
        ("[typos, {distractor: false}]", TYPOS),
        ("[{id: 1.10, rewording: true}]", {"id": "1.10", "rewording": {}}),
        ("[{id: z, drop_field: zip}]", {"id": "z", "drop_field": {"field": ["zip"]}}),
        ("[{id: z, drop_field: {field: zip}}]", {"id": "z", "drop_field": {"field": ["zip"]}}),
        ("[{id: d, distractor: An aside.}]", {"id": "d", "distractor": {"text": ["An aside."]}}),
        ("[{id: d, distractor: memo.txt}]", {"id": "d", "distractor": {"file": ["memo.txt"]}}),
        ("[{id: f, tool_fault: timeout}]", {"id": "f", "tool_fault": TIMEOUT}),
        (
            "[{id: f, tool_fault: {tool: book}}]",
            {"id": "f", "tool_fault": {**TIMEOUT, "tool": "book"}},
        ),
        (
            "[{id: f, tool_fault: {tool: book, kind: malformed, call: 2}}]",
            {"id": "f", "tool_fault": {"kind": "malformed", "tool": "book", "call": 2}},
        ),
        (
            "[{typos: true, cases: [007, 1.50], max_drop: 5%}]",
            {**TYPOS, "cases": ["007", "1.50"], "max_drop": 0.05},
        ),
    ],
)
def test_every_spelling_resolves_to_one_that_reads_back_the_same(parse, tmp_path, text, expected):
    assert parse(text) == [expected]
    assert resolve_perturbations([expected], Where(tmp_path)) == [expected]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("typoes", "Did you mean `typos`?"),
        ("{id: a, drop_feild: zip}", "Did you mean `drop_field`?"),
        ("{id: a}", "doesn't say what kind"),
        ("{typos: true, rewording: true}", "has both"),
        ("{typos: 10}", "Did you mean 10%?"),
        ("{typos: true, max_dorp: 1%}", "Did you mean `max_drop`?"),
        ("{typos: {rat: 0.1}}", "Did you mean `rate`?"),
        ("{tool_fault: error, tool: book}", "`tool` belongs inside `tool_fault`"),
        ("{rewording: [a, b]}", "under the case's `rewordings`"),
        ("{drop_field: true}", "has no `field`"),
        ("{tool_fault: book}", "'timeout', 'error' or 'malformed'"),
        ("{tool_fault: {call: 0}}", "greater than or equal to 1"),
        ("{distractor: absent.txt}", "absent.txt doesn't exist"),
        ("{distractor: ' '}", "empty"),
        ("{python: absent.py:f}", "no file absent.py"),
        ("{python: }", "names no function"),
        ("{id: first, typos: true}", "used twice"),
        ("{id: '', typos: true}", "can't be empty"),
        ("[typos]", "should be a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_line(parse, entry, words):
    with pytest.raises(BadInput) as caught:
        parse(f"\n  - {{id: first, rewording: true}}\n  - {entry}", build_perturbations)
    assert words in str(caught.value)
    assert caught.value.line == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_distractors_file_reads_the_same_however_it_was_saved(parse, tmp_path, encoding):
    (tmp_path / "memo.txt").write_bytes("Café\r\nclosed.\r\n".encode(encoding))
    [distractor] = parse("[{distractor: memo.txt}]", build_perturbations)
    assert distractor.documents == ["Café\nclosed."]


def test_only_a_malformed_result_follows_the_tools_work_unless_asked(parse):
    text = """[{id: a, tool_fault: timeout}, {id: b, tool_fault: malformed},
      {id: c, tool_fault: {kind: timeout, after_effect: true}}]"""
    faults = [each.fault for each in parse(text, build_perturbations)]
    assert [fault.after_effect for fault in faults] == [False, True, True]
