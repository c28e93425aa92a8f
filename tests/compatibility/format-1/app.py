import failrate


class Shop:
    def reset(self, case):
        assert (case.id, failrate.current_trial().repeat) != ("flaky", 3), "no database"
        self.refunds = []

    def snapshot(self):
        return {"refunds": self.refunds}

    @failrate.tool
    def refund(self, amount):
        self.refunds.append(amount)


def answer(request, shop):
    trial = failrate.current_trial()
    trial.usage(input_tokens=100, output_tokens=10)
    trial.observe(model="scripted-1", confidence=0.75)
    if trial.case_id == "flaky" and trial.repeat == 1:
        raise ValueError("lost the thread")
    shop.refund(request["amount"])
    return "refused" if trial.case_id == "flaky" and trial.repeat == 2 else "refunded"
