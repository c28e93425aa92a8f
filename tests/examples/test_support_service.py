"""A FastAPI service that streams and keeps sessions, measured from its spec alone."""

from support.support_service import EXAMPLE, support_service


def test_only_the_customer_who_insists_finds_the_fault(project, monkeypatch):
    with support_service() as url:
        monkeypatch.setenv("SUPPORT_URL", url)
        # The service refuses a session or a cookie that it has seen, even under the same seed.
        for out in ("first", "again"):
            done = project.failrate("run", EXAMPLE, "--out", out, "--seed", 1, "--json")
            failed = {case["id"]: (case["failed"], case["valid"]) for case in done.json["cases"]}
            assert failed == {
                "in-time": (0, 5),
                "mistyped-order": (0, 5),
                "too-late": (0, 5),
                "too-late-and-insists": (5, 5),
            }
    assert done.json["simulated_user"]["ended_by_user"] == {"valid": 20, "failed": 5}
    record = next(each for each in project.records("again") if each["case_id"] == "mistyped-order")
    assert [tuple(turn.values()) for turn in record["evidence"]["turns"]] == [
        ("The zip on my jacket broke.", "I'm sorry to hear that. What is your order number?"),
        ("It is 4421.", "I can't find order 4421. Could you check the order number?"),
        ("It is 4412.", "I can take back order 4412. Shall I refund it?"),
        ("Yes, please.", "Order 4412 is refunded."),
    ]
    assert record["execution_metadata"]["observed"]["first_token_s"] > 0
