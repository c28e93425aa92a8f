"""The top-level keys of a spec. A kind declares its own keys, in its own module."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from failrate.blocks import Model
from failrate.environments import ENVIRONMENTS
from failrate.experiment.defaults import DEFAULT_MAX_INVALID, DEFAULT_TIMEOUT, DEFAULT_TRIALS
from failrate.kinds import Rate, Text, as_value_error, describe, listed
from failrate.spec.mean_limits import IncreaseSpec, ScoreDrop
from failrate.systems import SYSTEMS
from failrate.text import listing, parse_seconds

MAX_TRIALS = 100_000_000
MAX_CONCURRENCY = 4096
MAX_SEED = 2**63 - 1


def _named(kinds: Iterable[str]) -> str:
    names = list(kinds)
    return listing(names, len(names))


def _not_a_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number.\nGive a number.")
    return value


_Number = BeforeValidator(_not_a_truth_value)
Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS), _Number]
Seconds = Annotated[
    float,
    Field(gt=0, le=10**7),
    BeforeValidator(lambda value: as_value_error(parse_seconds, value)),
    WithJsonSchema({"type": ["number", "string"], "examples": [90, "15m"]}),
]
Seed = Annotated[int, Field(ge=-MAX_SEED, le=MAX_SEED), _Number]
Concurrency = Annotated[int, Field(ge=1, le=MAX_CONCURRENCY), _Number]
Texts = Annotated[
    list[Text],
    BeforeValidator(listed),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": ["string", "number"]}}),
]


class CaseSpec(Model):
    """One situation that the system is tried in."""

    id: Text = Field(
        description="Your own unique id, which names the case in every report, baseline and export."
    )
    input: Any = Field(None, description="What the system receives: any JSON.")
    prompt: Any = Field(None, description="Another name for `input`.")
    turns: list[Any] | None = Field(
        None,
        min_length=1,
        description="In place of `input`, the user's messages in a scripted conversation.",
    )
    user: Any = Field(None, description="Private instructions for the simulated user.")
    expected: Any = Field(
        None, description="The right answer, which checks can use as `{{ case.expected }}`."
    )
    metadata: dict[str, Any] | None = Field(
        None, description="Any other facts about the case, for templates and `report --by`."
    )
    tags: Texts | None = Field(
        None, description="Labels for `--tag`, `report --by`, gate rules and perturbations."
    )
    trials: Trials | None = Field(
        None,
        description="This case's own number of trials. It overrides `trial.target_trials` and "
        "`gate.rules`.",
    )
    checks: Any = Field(None, description="Added to the experiment's checks.")
    advisory: bool | None = Field(
        None, description="If true, the case is reported but never decides a gate."
    )
    weight: float | None = Field(
        None,
        ge=0,
        description="This case's share of production traffic, for the weighted failure rate.",
    )
    rewordings: list[Any] | None = Field(
        None, description="Other ways to ask the same thing, for the `rewording` perturbation."
    )
    max_failure_rate: Rate | None = Field(
        None, description="A limit on this case alone. It overrides `gate.rules`."
    )


class TrialSpec(Model):
    unit: str | None = Field(None, description="What one trial is, in words.")
    target_trials: Trials = Field(
        DEFAULT_TRIALS,
        description="Trials of each case, and as many again under each perturbation.",
    )
    timeout: Seconds = Field(
        DEFAULT_TIMEOUT,
        description="The time that the system has for one trial, as seconds or as in `15m`.",
    )
    step_timeout: Seconds | None = Field(
        None, description="Seconds for each reset, verify, snapshot and check; `timeout` if unset."
    )
    concurrency: Concurrency | None = Field(
        None,
        description="Trials at once. The default is 8, or 1 with a `python` or `commands` "
        "environment, whose instances may share state.",
    )
    max_invalid: Rate = Field(
        DEFAULT_MAX_INVALID,
        description="If more than this share of the planned trials have no valid result, the run "
        "exits with code 4.",
    )


class PopulationSpec(Model):
    kind: Literal["regression", "benchmark", "stress", "production_sample"] = Field(
        description="What the cases stand for. It decides how widely a report's claim applies."
    )
    description: str | None = Field(None, description="Where the cases came from, in words.")


class RuleSpec(Model):
    """Trials and a limit for one case, or for each case with a tag."""

    case: Text = Field(
        None, description="The id of the case. A rule for an id overrides those for tags."
    )
    tag: Text = Field(
        None,
        description="The tag of the cases. Where several tags match, the strictest rule applies.",
    )
    trials: Trials | None = Field(None, description="Trials of each matching case.")
    max_failure_rate: Rate | None = Field(None, description="A limit on each matching case.")


class GateSpec(Model):
    max_failure_rate: Rate | None = Field(
        None, description="A limit on the whole suite's failure rate, such as 5%."
    )
    max_case_failure_rate: Rate | None = Field(
        None, description="A limit on each case's failure rate."
    )
    baseline: Any = Field(None, description="A run, or an exported baseline, to compare with.")
    baseline_variant: Text | None = Field(None, description="The variant to gate the rest against.")
    margin: Rate | None = Field(
        None, description="The drop in success that a pass must rule out; 10% by default."
    )
    max_increase: IncreaseSpec | None = Field(
        None, description="How far mean cost, tokens and duration may rise over the baseline's."
    )
    max_score_drop: ScoreDrop | None = Field(
        None, description="How far a check's mean score may fall, in the score's own units."
    )
    early_stop: bool | None = Field(None, description="Stop once the outcome is settled.")
    rules: list[RuleSpec] | None = Field(
        None, description="Trials and limits for particular cases or tags."
    )


class CaptureSpec(Model):
    """Where the recorder listens, and where it sends the application's model calls."""

    upstreams: dict[str, str] = Field(
        default_factory=dict,
        description="The model server's base URL for `openai` (or anything compatible), "
        "`anthropic`, `gemini` or `ollama`. It gets all of that provider's calls, "
        "with their keys. It may hold `${NAME}`.",
    )
    env: dict[str, str] = Field(
        default_factory=dict,
        description="The application's own base-URL variables, as in `MY_LLM_URL: openai`.",
    )
    port: Annotated[int, Field(ge=1, le=65535), _Number] | None = Field(
        None, description="A fixed port, for a service that is already running."
    )


def _a_pattern(value: object) -> object:
    try:
        re.compile(value if isinstance(value, str) else "")
    except re.error as error:
        remedy = "Put a backslash before each of ( [ * + ? that stands for itself."
        raise ValueError(f"`{value}` is not a regular expression: {error}.\n{remedy}") from None
    return value


class ReplaySpec(Model):
    """How a request is matched with a recorded one."""

    ignore: Annotated[
        list[Annotated[Text, BeforeValidator(_a_pattern)]],
        BeforeValidator(listed),
        WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
    ] = Field(
        default_factory=list, description="Regular expressions for values that change on each run."
    )


def _on_off_or_settings(value: object) -> object:
    if not isinstance(value, (bool, Mapping)):
        raise ValueError(f"it can't be {describe(value)}.\nWrite `capture: true`, or a mapping.")
    return value


class ExperimentSpec(Model):
    """A failrate experiment."""

    belongs_elsewhere: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("trials", "repeats"), "Write it as `trial: {target_trials: N}`."),
        **dict.fromkeys(TrialSpec.model_fields, "It goes under `trial`."),
        **dict.fromkeys(
            ("max_failure_rate", "baseline", "baseline_variant"), "It goes under `gate`."
        ),
        "seed": "It goes under `metadata`.",
        "max_turns": "It goes under `user`.",
    }

    experiment_id: Text = Field(
        None, description="The name in every record and report. By default, the file's name."
    )
    description: str | None = Field(None, description="What the experiment is for, in words.")
    cases: Any = Field(None, description="A list of cases, or the path of a file of them.")
    condition: Any = Field(None, description="The only case, in place of `cases`.")
    trial: TrialSpec | None = Field(
        None, description="How many trials to run, and their time limits."
    )
    system: Any = Field(None, description=f"One of {_named(SYSTEMS)}, and any labels.")
    variants: dict[str, Any] | None = Field(
        None, description="Systems that take turns, by name: keys laid over `system`, or `spec`."
    )
    conversation: bool | None = Field(
        None, description="If true, the system is called once for each turn."
    )
    user: Any = Field(None, description="A simulated user, who carries on each conversation.")
    environment: Any = Field(None, description=f"One of {_named(ENVIRONMENTS)}.")
    checks: Any = Field(None, description="All run on every trial, and all must pass.")
    perturbations: Any = Field(None, description="Controlled changes to the cases.")
    capture: Annotated[CaptureSpec | bool, BeforeValidator(_on_off_or_settings)] | None = Field(
        None, description="See the system's model calls and tool calls, with no change to it."
    )
    record: bool | None = Field(
        None, description="If false, no recordings of model calls are kept."
    )
    replay: ReplaySpec | None = Field(
        None, description="How `replay`, `explain` and `--reuse` match requests."
    )
    failure_definition: str | None = Field(None, description="What counts as failure, in words.")
    watch: Texts | None = Field(
        None,
        description="Patterns, files or folders that are part of the system, such as "
        "`prompts/*.txt`. Each must match a file. Run folders are left out, and so "
        "are hidden files that aren't named.",
    )
    reset_required: bool | None = Field(
        None, description="If true, a spec with no environment, or one with no `reset`, is refused."
    )
    tool_calls_logged: bool | None = Field(
        None, description="The system logs all its tool calls, so a run with none made none."
    )
    population: (
        Annotated[
            PopulationSpec,
            BeforeValidator(lambda value: {"kind": value} if isinstance(value, str) else value),
        ]
        | None
    ) = Field(None, description="What the cases stand for.")
    gate: GateSpec | None = Field(
        None, description="The limits and baseline that decide whether the run passes."
    )
    release: Any = Field(None, description="How the release table reads the trials.")
    prices: Any = Field(None, description="What tokens cost.")
    metadata: dict[str, Any] | None = Field(
        None, description="Anything you like. `metadata.seed` is the run's seed."
    )
