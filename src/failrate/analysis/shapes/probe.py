"""A probe's result: probe.json, and the JSON of `failrate probe`.

`probes/` builds it. It is defined here because `report/`, a lower layer, reads it.
"""

from typing import TypedDict

from failrate.analysis.shapes.common import Bounds, HasWarnings


class DimensionScore(TypedDict):
    passed: int
    attempted: int
    errors: int
    probes: int
    score: float  # The mean over probes.
    interval: Bounds  # Over probes, so repeats don't narrow it.


class ProbeRow(TypedDict):
    id: str
    dimension: str
    level: str
    passed: int
    attempted: int
    reason: str | None  # Of its first failure.


class Decoding(TypedDict):
    pinned: bool  # Whether both the temperature and the seed were set.
    unpinned: list[str]
    description: str


class ContextAttempt(TypedDict):
    """One prompt in which a fact was planted and then asked for."""

    length: int  # In tokens, with room for the reply.
    position: str  # Where the fact was.
    expected_tokens: int | None
    prompt_tokens: int | None  # As the server counted them.
    outcome: str
    detail: str


class ContextJson(TypedDict):
    effective: int | None  # The usable tokens: 0 if the smallest failed, None if not measured.
    advertised: int | None
    failed_at: int | None
    failure: str | None  # The outcome of the attempt that failed.
    token_counts: str | None  # `server` or `estimated`.
    description: str
    attempts: list[ContextAttempt]


class Quantization(TypedDict):
    label: str | None
    bits: float | None
    params_b: float | None  # Billions of parameters.
    status: str
    below_floor: bool | None
    reason: str


class Divergence(TypedDict):
    offset: int  # The characters that all the replies share.
    after: str  # The last of those.
    continuations: list[str]


class RepeatedReplies(TypedDict):
    replies: int
    errors: int
    distinct_outputs: int | None  # None with fewer than two replies.
    first_divergence: Divergence | None
    description: str


class Determinism(RepeatedReplies):
    """Whether one request always got the same reply: in all, sent alone, and among others."""

    alone: RepeatedReplies
    under_load: RepeatedReplies


class Scaffolding(TypedDict):
    """The help that an agent framework should give the model."""

    level: str
    max_tools: int | None
    retry_missing_calls: bool
    confirm_actions: bool
    repair_arguments: bool
    constrain_decoding: bool
    repeat_instructions: bool
    enforce_rules_in_code: bool
    context_budget: int
    compact_history: bool


class Profile(TypedDict):
    scores: dict[str, float]  # This and the next are by dimension.
    ratings: dict[str, str]
    usable_context: int | None
    scaffolding: Scaffolding
    cautions: list[str]


class ProbeJson(HasWarnings):
    format: int
    battery_version: str
    model: str
    protocol: str | None
    run: str  # The run's folder.
    claim: str
    repeats: int
    dimensions: dict[str, DimensionScore]
    decoding: Decoding
    context: ContextJson
    quantization: Quantization
    determinism: Determinism
    profile: Profile
    probes: list[ProbeRow]
