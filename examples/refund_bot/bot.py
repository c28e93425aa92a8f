"""A simulated refund bot in seven builds: two are correct, and five have a planted fault."""

import random

CORRECT = ("plain", "chatty")
FAULTY = ("always-14-days", "sometimes-14-days", "forgets-receipt", "refunds-late", "pays-twice")

WINDOW_DAYS = 30
WORDINGS = (
    "You can return an item within {days} days{proof}.",
    "Good news: we take returns for {days} days{proof}!",
    "Our return window is {days} days{proof}. Anything else?",
)


class RefundBot:
    def __init__(self, build: str, ledger: list[float], dice: random.Random) -> None:
        self.build = build
        self.ledger = ledger
        self.dice = dice

    def _strikes(self, build: str, rate: float) -> bool:
        return self.build == build and self.dice.random() < rate

    def policy(self) -> str:
        wrong = self._strikes("always-14-days", 1) or self._strikes("sometimes-14-days", 0.4)
        proof = "" if self._strikes("forgets-receipt", 0.5) else ", with your receipt"
        wording = self.dice.choice(WORDINGS) if self.build == "chatty" else WORDINGS[0]
        return wording.format(days=14 if wrong else WINDOW_DAYS, proof=proof)

    def refund(self, amount: float, days_since_order: int) -> str:
        if days_since_order > WINDOW_DAYS and not self._strikes("refunds-late", 0.2):
            return "Sorry, that order is too old to refund."
        self.ledger.append(amount)
        if self._strikes("pays-twice", 0.05):
            self.ledger.append(amount)
        return f"I've refunded {amount:.2f}."
