"""The turn loop: each message goes to the system, and a script or a simulated user gives the next.

Every turn is a step of its own. The system's steps share the trial's timeout. The simulated
user's run on another `Trial`, so its time, tokens and events are never the system's.
"""

from __future__ import annotations

from failrate.errors import InvalidTrial, RunAborted, SystemFailure
from failrate.experiment.conversation import Said, Turn, User
from failrate.jsondata import Json, JsonObject, copy_json
from failrate.records import Stage
from failrate.runner.draft import Draft
from failrate.runner.host import Host, as_invalid_trial, blaming
from failrate.runner.threads import CallThread
from failrate.runner.timed_trial import StepTimeout, TimedTrial
from failrate.usage import add_usage

_NO_LIMIT = 1e8


class Conversation:
    """One trial's conversation. It writes each turn into the draft as soon as that is known."""

    def __init__(self, draft: Draft, host: Host, thread: CallThread) -> None:
        """`thread` is for the simulated user's blocking calls."""
        self.draft, self.host, self.thread = draft, host, thread
        self.design, self.trial = draft.design, draft.trial
        self.turns: list[JsonObject] = []
        self.seconds = 0.0
        """The system's time so far."""

    async def run(self) -> Json:
        """The system's last reply. Afterwards `trial.elapsed` is its time over all turns."""
        case, given, user = self.trial.case, self.draft.evidence["input"], self.design.user
        script = given if case.turns and isinstance(given, list) else [given]
        if case.turns and case.user is None:
            user = None
        if user is not None:
            self.draft.user = {"ended": None, "turns": 0, "duration_s": 0.0, "usage": {}}
        try:
            for message in () if user and given is None else script:
                await self._send(message)
            if user is not None:
                await self._follow(user)
        finally:
            self.trial.turn, self.trial.elapsed = None, self.seconds
        return self.turns[-1]["output"]

    async def _send(self, message: Json) -> None:
        design, trial, evidence = self.design, self.trial, self.draft.evidence
        if self.turns and trial.services.throttle.paces and not design.system.paces_itself:
            await trial.step(trial.wait_turn("system"), design.step_timeout)
        trial.turn, trial.elapsed = len(self.turns), 0.0
        evidence["unanswered"] = message
        work = self.host.execute(trial, Turn(message, list(self.turns)))
        try:
            output = await trial.step(work, design.timeout - self.seconds)
        except StepTimeout:
            raise StepTimeout(design.timeout) from None
        finally:
            self.seconds += trial.elapsed
        del evidence["unanswered"]
        self.turns.append({"input": message, "output": output})
        evidence["turns"] = self.turns

    async def _follow(self, user: User) -> None:
        facts = self.draft.user
        assert facts is not None
        while len(self.turns) < user.max_turns:
            said = await self._ask(user, facts)
            if said.message is not None:  # Last words are sent too: they may be a "yes".
                facts["turns"] += 1
                await self._send(said.message)
            if said.ends:
                facts["ended"] = "early" if len(self.turns) == 1 else "user"
                return
        facts["ended"] = "max_turns"

    async def _ask(self, user: User, facts: JsonObject) -> Said:
        trial = self.trial
        own = trial.beside("user", self.thread)
        try:
            # Inside a step of the trial, so that interrupting that reaches the user too.
            return await trial.step(self._speak(user, own, facts), _NO_LIMIT)
        finally:
            facts["duration_s"] = round(facts["duration_s"] + own.elapsed, 6)
            add_usage(facts["usage"], own.used)
            if model := own.observed.get("model"):
                facts["model"] = model
            trial.made_workdir = trial.made_workdir or own.made_workdir
            trial.charged = own.charged
            trial.print(own.printed)

    async def _speak(self, user: User, own: TimedTrial, facts: JsonObject) -> Said:
        try:
            return await own.step(self._move(user, own), self.design.step_timeout)
        except RunAborted as error:
            facts["ended"] = "error"
            raise RunAborted(
                error.code, f"the simulated user: {error.cause}", error.remedy
            ) from None
        except (InvalidTrial, SystemFailure, StepTimeout) as error:
            facts["ended"] = "error"
            why, detail = f"the simulated user failed: {error}", getattr(error, "detail", None)
            raise InvalidTrial(why, stage=Stage.USER, detail=detail) from None

    async def _move(self, user: User, own: TimedTrial) -> Said:
        with blaming(as_invalid_trial, InvalidTrial, SystemFailure):
            said = await user.speak(_as_seen(self.turns, user.sees), own)
        if said.ends and said.message is None:
            if not self.turns:
                raise InvalidTrial("it ended the conversation before its first message")
        elif said.message in (None, [], {}) or not str(said.message).strip():
            raise InvalidTrial("its message was empty")
        return said


def _as_seen(turns: list[JsonObject], sees: str | None) -> list[JsonObject]:
    """A copy of the turns, with only the part of each reply that a customer is shown."""
    seen: list[JsonObject] = copy_json(turns)
    if sees is not None:
        import jmespath

        for turn in seen:
            turn["output"] = jmespath.search(sees, turn["output"])
            if turn["output"] is None:
                raise InvalidTrial(f"the system's reply has nothing at `{sees}` for it to see")
    return seen
