import json
import socket

import pytest

from support.checking import refusal, verdict

PERSON = {"properties": {"age": {"type": "integer"}}, "required": ["age"]}


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ({"age": 3}, None),
        ('{"age": 3}\n', None),
        ('```json\n{"age": 3}\n```', None),
        ({"age": "3"}, "age: \"3\" is not of type 'integer'"),
        ({"age": True}, "age: true is not of type 'integer'"),
        ({}, "'age' is a required property"),
        ("4", "4 is not of type 'object'"),
        (None, "null is not of type 'object'"),
        ("Sure! {}", 'expected JSON, got "Sure! {}"'),
        ('{"age": NaN}', "expected JSON, got '{\"age\": NaN}'"),
    ],
)
def test_outputs(output, reason):
    result = verdict({"json_schema": PERSON}, output)
    assert (result.passed, result.reason) == (reason is None, reason)


def test_strict_allows_no_code_fence():
    assert not verdict({"json_schema": PERSON, "strict": True}, '```\n{"age": 3}\n```').passed


def test_a_schema_for_text_reads_the_text_itself():
    assert verdict({"json_schema": {"type": "string", "maxLength": 2}}, "42").passed
    assert verdict({"json_schema": {"enum": ["yes", "no"]}}, "yes").passed
    assert not verdict({"json_schema": {"type": "string", "format": "date"}}, "soon").passed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("head", [{}, {"$id": "urn:example:people"}])
def test_files_refer_to_files(project, encoding, head):
    project.write(
        "schemas/parts/person.yaml", "{required: [age], properties: {age: {$ref: ../age.json}}}"
    )
    project.write("schemas/age.json", '{"minimum": 0}')
    main = {**head, "items": {"$ref": "parts/person.yaml"}}
    (project.path / "schemas/main.json").write_text(json.dumps(main), encoding=encoding)
    check = {"json_schema": "schemas/main.json"}
    assert verdict(check, [{"age": 1}]).passed
    assert verdict(check, [{"age": -1}]).reason == "[0].age: -1 is less than the minimum of 0"


def test_a_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert "Nothing is fetched" in refusal({"json_schema": {"$ref": address}})
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({}, "anything would pass"),
        ({"age": "integer"}, "anything would pass"),
        ({"type": "object", "requierd": ["a"]}, "Did you mean `required`"),
        ({"type": "objekt"}, "wrong at $.type"),
        ({"$ref": "#/$defs/none"}, "leads nowhere"),
        ("absent.json", "doesn't exist"),
        ("broken.json", "broken.json:2: this isn't valid JSON"),
        (True, "isn't a JSON Schema"),
    ],
)
def test_refusals(project, schema, words):
    project.write("broken.json", '{\n"type": }')
    assert words in refusal({"json_schema": schema})
