import json

import failrate


def test_big_integers_go_from_a_case_file_to_the_records_and_back(tmp_path):
    number = 10**400 + 1
    cases = [
        {"id": "same", "input": {"n": number}, "expected": {"n": number}},
        {"id": "next", "input": {"n": number}, "expected": {"n": number + 1}},
    ]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    (tmp_path / "echo.py").write_text("def echo(input):\n    return input\n")
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        "experiment_id: big\nsystem: {python: 'echo.py:echo'}\ncases: cases.json\n"
        "trial: {target_trials: 1}\nchecks: [{equals: '{{ case.expected }}'}]\n"
    )
    folder = failrate.run(spec, out=tmp_path / "runs").path
    lines = (folder / "trial_records.jsonl").read_text().splitlines()
    for records in (map(json.loads, lines), failrate.load(folder).records):
        records = list(records)
        assert [record["evidence"]["output"] for record in records] == [{"n": number}] * 2
        assert sorted(record["measurement"]["failure"] for record in records) == [False, True]
