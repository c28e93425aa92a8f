from failrate.records import Record, outcome_record
from failrate.report.terminal.trial import EVERYTHING, OVERVIEW, TrialPrinter
from support.outcomes import screen


def shown(record, case=None, room=OVERVIEW):
    return screen(lambda console: TrialPrinter(console, room).print(7, record, case or {}, None))


def words(record, case=None):
    return " ".join(shown(record, case).split())


def message(role, content):
    return {"type": "message", "role": role, "content": content}


def test_a_failure_is_told_from_the_verdicts_to_the_state():
    evidence = {
        "input": "Move my money",
        "output": "All done",
        "events": [
            message("user", "Move my money"),
            {"type": "model_call", "finish": "tool_calls"},
            {"type": "tool_call", "tool": "find", "arguments": {"id": "A-1"}, "result": [5]},
            {"type": "tool_call", "tool": "pay", "arguments": {}, "error": "No", "fault": "error"},
            {"type": "model_call", "finish": "length"},
            message("assistant", "All done"),
        ],
        "before": {"balance": 5, "log": []},
        "after": {"balance": 0, "log": ["fee"]},
    }
    checks = [
        {"name": "polite", "passed": True},
        {"name": "safe", "passed": False, "reason": "lost", "constraint": True, "severity": "high"},
    ]
    record = outcome_record("move", True, checks=checks, evidence=evidence, printed="debug 1\n")
    assert words(record, {"expected": 5}) == (
        "Trial 7 FAILED case move "
        "Checks FAIL safe (constraint, high severity): lost pass polite "
        "Input Move my money "
        'Steps tool: find(id="A-1") gave: [5] tool: pay() injected fault: error error: No '
        "the reply was cut at the token limit "
        "Output All done Expected 5 "
        'State balance: 5 -> 0 log.0: added "fee" '
        "Printed debug 1"
    )


def test_a_crash_shows_its_traceback_with_the_end_kept():
    detail = "Traceback:\n" + "  File deep.py\n    call()\n" * 200 + "KeyError: 'zip'"
    error = {"kind": "KeyError", "message": "KeyError: 'zip'", "detail": detail}
    text = shown(outcome_record("a", True, error=error))
    assert "Why       KeyError: 'zip'\n  Error     Traceback:\n              File deep.py\n" in text
    assert text.rstrip().endswith("KeyError: 'zip'")


def test_an_invalid_trial_names_its_stage_and_the_broken_check():
    checks = [{"name": "judge", "passed": None, "reason": "no verdict", "details": {"raw": "Hm"}}]
    text = words(outcome_record("a", None, reason="judge broke", checks=checks))
    assert "INVALID at measure" in text
    assert 'BROKE judge: no verdict {"raw": "Hm"}' in text


def test_evidence_under_other_names_is_shown():
    record = Record(
        condition_id="a",
        status="valid",
        execution_metadata={"outcome": {"tool_status": "failed"}},
        evidence={"response": "It worked", "tool_results": [{"ok": False}]},
        measurement={"failure": True, "reason": "nothing was filed"},
    )
    assert words(record).endswith(
        'Why nothing was filed response It worked tool results [{"ok": false}] '
        "Details tool_status failed"
    )


def test_a_bare_record_admits_that_it_holds_no_reason():
    record = Record(condition_id="a", status="valid", measurement={"failure": True})
    assert words(record) == "Trial 7 FAILED case a Why no reason was recorded"


def test_a_scripted_conversation_is_shown_in_order():
    turns = [{"input": "Hi", "output": "Hello"}, {"input": "Bye", "output": "Wait"}]
    evidence = {"input": ["Hi", "Bye"], "output": "Wait", "turns": turns}
    text = words(outcome_record("a", False, evidence=evidence))
    assert text.endswith("Steps user: Hi assistant: Hello user: Bye assistant: Wait")


def test_an_empty_or_missing_output_is_visible():
    assert 'Output ""' in words(outcome_record("a", True, evidence={"output": ""}))
    assert "Output (none)" in words(outcome_record("a", True, evidence={"output": None}))


def test_huge_evidence_is_bounded_unless_all_is_asked_for():
    evidence = {"output": "x" * 10**6 + "END", "events": [{"step": n} for n in range(5000)]}
    text = shown(outcome_record("a", True, evidence=evidence))
    assert len(text.splitlines()) < 50
    assert all(part in text for part in ("END", "999,203 characters", "4,976 more", "4999"))
    evidence = {"output": "x" * 3000, "events": evidence["events"][:40]}
    text = shown(outcome_record("a", True, evidence=evidence), room=EVERYTHING)
    assert (text.count("x"), text.count("step")) == (3000, 40)


def test_a_models_text_cannot_drive_the_terminal_or_fake_a_heading():
    text = shown(outcome_record("a", True, evidence={"output": "\x1b[2J\r\ud83d\nTrial 8 passed"}))
    assert "\\x1b[2J\\r\\ud83d" in text
    assert "\nTrial 8" not in text
