"""The `python` check: the user's own function of the evidence."""

from __future__ import annotations

import contextlib
import inspect
import traceback
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from failrate.amounts import LARGEST
from failrate.checks.builtin import COLLECTED, found_nothing, keys_of, look_up, tree_of
from failrate.checks.values import MISSING, shown
from failrate.checks.watching import Watch
from failrate.errors import BadInput, MeasurementError
from failrate.experiment.case import Evidence, Verdict
from failrate.experiment.gaps import confirm_absence
from failrate.experiment.parts import Check
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import as_text, to_json
from failrate.kinds import Block, Code, Key
from failrate.redaction import redact
from failrate.text import clip

if TYPE_CHECKING:
    from failrate.blocks import Where

MAX_REASON = 2_000


@dataclass(kw_only=True, eq=False)
class PythonCheck(Check):
    kind = "python"
    runs_user_code = True
    instant = False

    class Keys(Block):
        python: Code = Key(None, description="A function of the evidence that returns a bool.")

    code: UserCode
    of: str | None = None
    """What the function finds as `evidence.output`, if not the output itself."""

    @classmethod
    def build(cls, value: Any, where: Where, **fields: Any) -> Self:
        code = where.load(value)
        if not code.accepts(1):
            raise BadInput(
                f"the check `{code.name}` can't be called with one argument.",
                f"Write it as {code.name}(evidence), and read evidence.output or evidence.case.",
            )
        if of := fields.get("of"):
            keys_of(of)
        name = getattr(getattr(code.target, "func", None), "__name__", code.name)
        return cls(code=code, **{"name": name.strip("<>"), **fields})

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({"events", "state", *(["output"] if self.of else [])})

    async def measure(self, evidence: Evidence, trial: Trial) -> Verdict:
        if self.of:
            if (found := look_up(tree_of(self.of, {}), evidence)) is MISSING:
                return found_nothing(self.of, evidence)
            evidence = replace(evidence, output=found)
        watch = Watch(evidence)
        try:
            result = await trial.call(self.code.target, watch.copy)
        except AssertionError as error:
            return Verdict(False, _assertion(error))
        verdict = result if isinstance(result, Verdict) else Verdict(result)
        if not _is_bool(verdict.passed):
            raise MeasurementError(_not_a_verdict(verdict.passed))
        passed, reason = bool(verdict.passed), verdict.reason
        if reason is not None:
            reason = _as_reason(reason)
        elif not passed:
            reason = self._plain_reason(evidence)
        verdict = Verdict(passed, reason, details=to_json(verdict.details), score=_score(verdict))
        if "gaps" in watch.keys:  # It has allowed for them itself.
            return verdict
        keys = watch.keys
        if self.of and "output" in keys:
            keys = keys - {"output"} | keys_of(self.of)
        parts = {COLLECTED[key] for key in keys if key in COLLECTED}
        return confirm_absence(verdict, evidence, parts, watch.read, "events")

    def _plain_reason(self, evidence: Evidence) -> str:
        target = self.code.target
        purpose = (inspect.getdoc(target) or "") if inspect.isroutine(target) else ""
        about = f" ({clip(purpose.splitlines()[0], 100).rstrip('.')})" if purpose else ""
        return f"returned False{about}; the output was {shown(evidence.output)}"


def _is_bool(value: object) -> bool:
    kind = type(value)
    return kind is bool or (kind.__module__ == "numpy" and kind.__name__ in ("bool", "bool_"))


def _score(verdict: Verdict) -> float | None:
    score: Any = verdict.score
    if score is None:
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(score, (str, bytes)) and abs(number := float(score)) < LARGEST:
            return number
    raise MeasurementError(f"its score is {clip(repr(score), 60)}. Give a finite number, or None.")


def _not_a_verdict(value: object) -> str:
    remedy = "Return True, False or Verdict(passed, reason)."
    if value is None:
        return f"it returned None, which is neither a pass nor a fail. {remedy}"
    return f"it returned {shown(to_json(value), 60)} ({type(value).__name__}), not a bool. {remedy}"


def _assertion(error: AssertionError) -> str:
    """The message or, for a bare `assert`, the line that failed."""
    if message := str(error).strip():
        return _as_reason(message)
    line = traceback.extract_tb(error.__traceback__)[-1].line
    return f"`{clip(line)}` failed" if line else "an assertion failed"


def _as_reason(reason: object) -> str:
    return str(to_json(redact(as_text(to_json(reason))), MAX_REASON))
