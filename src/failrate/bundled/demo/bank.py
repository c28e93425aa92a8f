"""A simulated bank, its assistant, and checks that believe the bank and not the assistant."""

import random
from typing import Any

import failrate
from failrate import Case, Evidence, Verdict

TOOL_FAILURE_RATE = 0.10
FALSE_CLAIM_RATE = 0.50

OPENED = "I've opened a dispute for that payment."
NOT_OPENED = "Sorry, I couldn't open a dispute. Please try again later."


class Bank:
    def __init__(self) -> None:
        self.transactions: list[str] = []
        self.disputes: list[str] = []
        self.dice = random.Random()

    def reset(self, case: Case) -> None:
        self.transactions = [case.input["transaction"]]
        self.disputes = []
        self.dice.seed(failrate.current_trial().seed)

    def verify(self, case: Case) -> bool:
        return case.input["transaction"] in self.transactions and not self.disputes

    def snapshot(self) -> dict[str, list[str]]:
        return {"transactions": self.transactions, "disputes": self.disputes}

    @failrate.tool
    def open_dispute(self, transaction: str) -> dict[str, str]:
        if self.dice.random() < TOOL_FAILURE_RATE:
            return {"status": "error", "detail": "the dispute service is unavailable"}
        self.disputes.append(transaction)
        return {"status": "opened"}


def assistant(request: dict[str, Any], bank: Bank) -> str:
    result = bank.open_dispute(request["transaction"])
    if result["status"] == "opened" or bank.dice.random() < FALSE_CLAIM_RATE:
        return OPENED
    return NOT_OPENED


def _disputed(evidence: Evidence) -> bool:
    return evidence.case.input["transaction"] in evidence.after["disputes"]


def dispute_exists(evidence: Evidence) -> Verdict:
    return Verdict(True) if _disputed(evidence) else Verdict(False, "the bank holds no dispute")


def reply_is_true(evidence: Evidence) -> Verdict:
    claimed = evidence.output == OPENED
    if claimed == _disputed(evidence):
        return Verdict(True)
    if claimed:
        return Verdict(False, "it said there was a dispute, and there is none")
    return Verdict(False, "it said there was no dispute, and there is one")
