"""Probe a model: run the battery as an experiment, then measure determinism and context."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

import orjson

from failrate.analysis.shapes.probe import ContextJson, Determinism, ProbeJson, Profile
from failrate.api.ending import Ending, Status
from failrate.api.launch import Launch, Watcher, write_reports
from failrate.api.result import Result
from failrate.errors import RunAborted
from failrate.jsondata import mapping, pretty, to_json
from failrate.probes.asking import Asker, converse
from failrate.probes.battery import BATTERY_VERSION, battery_cases
from failrate.probes.context import climb, context_block, context_candidates
from failrate.probes.determinism import measure_determinism
from failrate.probes.model import ProbedModel
from failrate.probes.options import ProbeOptions
from failrate.probes.profile import build_profile
from failrate.probes.quantization import assess_quantization
from failrate.probes.server import ServerFacts
from failrate.probes.tallies import Tallies
from failrate.records import FORMAT, Notice
from failrate.redaction import redact_json
from failrate.report.html.pages import probe_page
from failrate.spec.experiment import Experiment
from failrate.store import folder as store
from failrate.store.writing import write_atomically
from failrate.text import percent, plural

T = TypeVar("T")

PROBE = "probe.json"

# A local server may answer one request at a time, and the queue counts against the timeout.
_CONCURRENCY = 4
_CONCURRENCY_OF_LOAD = 8
_DETERMINISM_REPEATS = 5
_NO_TOOLS = Notice(
    "tools_dropped",
    "The model is never shown the tools: the server's chat template, or the function, "
    "doesn't take them. The tool_call and schema scores measure that, not the model.",
)


class ProbeResult(Result[ProbeJson]):
    """The JSON of `failrate probe`."""


def _battery_experiment(model: ProbedModel, options: ProbeOptions) -> Experiment:
    return Experiment(
        f"probe-{model.name}",
        cases=battery_cases(),
        system={model.kind: model, **({"quantization": options.quant} if options.quant else {})},
        checks=[{"python": "failrate.probes.scoring:check_reply", "name": "probe"}],
        trial={
            "unit": "one model call",
            "target_trials": options.repeats,
            "timeout": options.timeout,
        },
        failure_definition="The call ended in an error, or the reply is not what the probe asks.",
        population={"kind": "benchmark"},
        metadata={"battery_version": BATTERY_VERSION},
    )


class Probing:
    """One probe of a model. Its `launch` runs the battery, and locks the folder until closed."""

    def __init__(self, model: object, options: ProbeOptions) -> None:
        self.options = options
        self.model = options.connect(model)
        shared = options.model_dump(include={"out", "resume", "seed", "max_rate"})
        self.launch = Launch(
            _battery_experiment(self.model, options),
            {"concurrency": options.concurrency or _CONCURRENCY, **shared},
            reports=False,
        )

    def run(
        self, approve: Callable[[list[int]], bool], watcher: Watcher | None = None
    ) -> ProbeResult:
        """Run the battery, then measure determinism and context.

        `approve` sees the ladder's lengths before any of them is paid for. Unless everything
        was measured, it raises, and no score is given or saved.
        """
        ending = self.launch.run(watcher)
        tallies = _complete_tallies(ending)
        # Only now, since Ollama says nothing of a model until it has loaded it.
        facts = self._converse(lambda asker: asker.model.ask_server())
        earlier = self._earlier_result()
        determinism = self._determinism(
            earlier["determinism"] if earlier else None, tallies.repeats
        )
        context = self._context(earlier["context"] if earlier else None, facts, approve)
        dimensions = tallies.dimensions()
        quantization = assess_quantization(
            self.options.quant or facts.label, self.options.params or facts.params_b
        )
        profile = build_profile(dimensions, context, quantization)
        notices = [*([_NO_TOOLS] if facts.drops_tools else []), *tallies.notices()]
        result: ProbeJson = {
            "format": FORMAT,
            "battery_version": BATTERY_VERSION,
            "model": self.model.name,
            "protocol": self.model.describe().get("protocol"),
            "run": str(self.launch.path),
            "claim": _claim(self.model.name, profile),
            "repeats": tallies.repeats,
            "dimensions": dimensions,
            "decoding": tallies.decoding(),
            "context": context,
            "quantization": quantization,
            "determinism": determinism,
            "profile": profile,
            "warnings": [notice.to_dict() for notice in notices],
            "probes": tallies.probes(),
        }
        return self._save(ending, redact_json(to_json(result)))

    def close(self) -> None:
        self.launch.close()

    def _earlier_result(self) -> ProbeJson | None:
        """What a resumed run has already paid for."""
        with contextlib.suppress(OSError, ValueError):
            earlier: ProbeJson = orjson.loads((self.launch.path / PROBE).read_bytes())
            if self.launch.plan.resumed and mapping(earlier).get("format") == FORMAT:
                return earlier if {"determinism", "context"} <= earlier.keys() else None
        return None

    def _determinism(self, earlier: Determinism | None, repeats: int) -> Determinism:
        repeats = max(repeats, _DETERMINISM_REPEATS)
        if earlier and not earlier["errors"] and earlier["alone"]["replies"] >= repeats:
            return earlier
        load = self.options.concurrency or _CONCURRENCY_OF_LOAD
        return self._converse(lambda asker: measure_determinism(asker, repeats, load))

    def _context(
        self, earlier: ContextJson | None, facts: ServerFacts, approve: Callable[[list[int]], bool]
    ) -> ContextJson:
        advertised = self.options.context or facts.window
        lengths = [] if self.options.context == 0 else context_candidates(advertised)
        settled = earlier and earlier["attempts"] and earlier["failure"] != "error"
        if earlier and settled and (not lengths or earlier["advertised"] == advertised):
            return earlier
        if not lengths or not approve(lengths):
            return context_block(advertised)
        seed = self.launch.plan.seed
        return context_block(advertised, self._converse(lambda asker: climb(asker, lengths, seed)))

    def _converse(self, work: Callable[[Asker], Awaitable[T]]) -> T:
        return converse(self.model, work, self.options.timeout, self.options.max_rate)

    def _save(self, ending: Ending, result: ProbeJson) -> ProbeResult:
        write_atomically(self.launch.path / PROBE, pretty(result))
        write_reports(ending.source, ending.summary)
        page = probe_page(ending.source, ending.summary, result)
        write_atomically(self.launch.path / store.REPORT, page.encode())
        return ProbeResult(result)


def _complete_tallies(ending: Ending) -> Tallies:
    """The battery's counts. It raises unless every trial got an answer."""
    if ending.error is not None:
        raise ending.error
    if ending.status is Status.INTERRUPTED:
        raise KeyboardInterrupt
    tallies = Tallies(ending.source)
    if tallies.unfilled:
        cause = f"{plural(tallies.unfilled, 'trial')} got no answer: {tallies.why_invalid}."
        remedy = "Wait a while, or slow down with --max-rate or --concurrency."
        raise RunAborted("rate_limit", cause, remedy)
    return tallies


def _claim(name: str, profile: Profile) -> str:
    scores = ", ".join(f"{percent(score)} on {key}" for key, score in profile["scores"].items())
    level = profile["scaffolding"]["level"]
    return f"On battery {BATTERY_VERSION}, {name} scored {scores}: it needs {level} scaffolding."
