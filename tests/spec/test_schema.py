import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from support.shell import ROOT

VALIDATOR = jsonschema.Draft202012Validator(
    json.loads((ROOT / "docs" / "spec.schema.json").read_text(encoding="utf-8"))
)
SPECS = [
    path
    for folder in ("examples", "src")
    for path in sorted((ROOT / folder).rglob("*.yaml"))
    if "\nsystem:" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("path", SPECS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_schema_accepts_every_spec_that_we_ship(path):
    VALIDATOR.validate(YAML(typ="safe", pure=True).load(path))


def test_every_key_is_described_for_the_page_of_keys():
    blocks = {"spec": VALIDATOR.schema, **VALIDATOR.schema["$defs"]}
    bare = [
        f"{name}.{key}"
        for name, block in blocks.items()
        for key, value in block["properties"].items()
        if not value.get("description")
    ]
    assert bare == []


@pytest.mark.parametrize(
    "spec",
    [
        {"trail": {}},
        {"cases": [{"id": "a", "inputs": 1}]},
        {"checks": [{"contain": "x"}]},
        {"system": {"chat": {"base_url": "x", "model": "m", "temprature": 1}}},
    ],
)
def test_the_schema_rejects_a_misspelt_key(spec):
    assert not VALIDATOR.is_valid(spec)
