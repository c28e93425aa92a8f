import json

import pytest

import failrate
from failrate.store.record_file import read_records
from support.experiments import quick

MINIMAL = [
    {
        "condition_id": "café",
        "status": "valid",
        "measurement": {"failure": True, "reason": "a\u2028b"},
    },
    {"condition_id": "café", "status": "valid", "measurement": {"failure": False}},
    {"condition_id": 7, "status": "invalid", "measurement": None},
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in MINIMAL)


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode(),
        LINES.rstrip().encode(),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n").encode(),
        LINES.replace('"status"', '"score": NaN, "text": "\\ud83d", "status"').encode(),
        json.dumps(MINIMAL, indent=2).encode(),
        "\n".join(json.dumps(record, indent=2) for record in MINIMAL).encode(),
    ],
    ids=["clean", "no-newline", "bom", "utf-16", "blank-lines", "nan", "array", "indented"],
)
def test_records_need_only_three_keys(tmp_path, saved):
    (path := tmp_path / "records.jsonl").write_bytes(saved)
    read = [(record.case_id, record.failed, record.reason) for record in read_records(path)]
    assert read == [("café", True, "a\u2028b"), ("café", False, None), ("7", None, None)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("[1]", "damaged"),
        ('{"status": "valid"}', "no condition_id"),
        ('{"condition_id": "a", "status": "ok"}', "neither valid nor invalid"),
        ('{"condition_id": "a", "status": "valid", "measurement": {}}', "true or false"),
        ('{"condition_id": "a", "status": "invalid", "evidence": "x"}', "isn't a JSON object"),
        ('{"condition_id": "a", "status": "invalid", "perturbation": {"id": 7}}', "isn't text"),
        ('{"condition_id": "a", "status": "invalid", "measurement": {"checks": [1]}}', "name"),
        ('{"format": 2, "condition_id": "a", "status": "invalid"}', "Upgrade failrate"),
    ],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, line, words):
    (path := tmp_path / "records.jsonl").write_text(f"{LINES}{line}\n{LINES}", encoding="utf-8")
    with pytest.raises(failrate.BadInput, match=words) as refusal:
        list(read_records(path))
    assert refusal.value.line == 4


@pytest.mark.parametrize(
    ("manifest", "words"),
    [('{"format": 2}', "Upgrade"), ("{", "valid JSON"), ('{"conditions": [1]}', "damaged")],
)
def test_a_newer_or_damaged_manifest_is_refused(project, manifest, words):
    failrate.run(quick(str, trials=1), "out")
    project.write("out/manifest.json", manifest)
    with pytest.raises(failrate.BadInput, match=words):
        failrate.load("out")
