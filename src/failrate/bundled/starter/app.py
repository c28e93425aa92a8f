"""The system under test. Replace the body of `answer` with a call to your own application."""

import random

import failrate


def answer(question: str) -> str:
    if "return" in question:
        dice = random.Random(failrate.current_trial().seed)
        days = 30 if dice.random() < 0.85 else 14
        return f"You can return an order within {days} days."
    return "Delivery takes 3 days."
