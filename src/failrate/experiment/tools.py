"""`@failrate.tool`: log a function's calls as evidence, and inject faults into them."""

from __future__ import annotations

import functools
import inspect
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar, overload

from failrate.errors import BadInput
from failrate.events import ToolOutcome, tool_call
from failrate.experiment.event_files import stand_in
from failrate.experiment.trial import CURRENT, ToolFault, Trial, active_trial
from failrate.jsondata import load_json, to_json

F = TypeVar("F", bound=Callable[..., Any])

DEFINED: set[str | None] = set()
"""The names of the modules whose functions have been made into tools in this process."""


@overload
def tool(function: F, /, *, name: str | None = None) -> F: ...
@overload
def tool(*, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Log each call of a function or method as a `tool_call` event of the current trial.

    A LangChain or OpenAI Agents SDK tool is changed in place, and returned.
    A `tool_fault` perturbation strikes here. Outside a trial the function is called as usual.
    """
    if function is None:
        return functools.partial(tool, name=name)
    if not inspect.isroutine(function) and _traced_in_place(function, name):
        return function
    label = name or getattr(function, "__name__", None)
    if not label or not callable(function):
        raise BadInput(
            f"failrate.tool needs a named function, not this {type(function).__name__}.",
            "Put `@failrate.tool(name=...)` on the function that does the work, below any other "
            "decorator, or log each call with `failrate.current_trial().log(...)`.",
        )
    signature = inspect.signature(function)
    defaults = {
        key: parameter.default
        for key, parameter in signature.parameters.items()
        if isinstance(parameter.default, (str, int, float, tuple, list))
    }

    @functools.wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Any:
        if (trial := _logging_trial()) is None:
            return function(*args, **kwargs)
        with _Call(trial, label, _arguments(signature, args, kwargs), defaults) as call:
            return call.finish(function(*args, **kwargs) if call.reaches_tool else None)

    @functools.wraps(function)
    async def traced_async(*args: Any, **kwargs: Any) -> Any:
        if (trial := _logging_trial()) is None:
            return await function(*args, **kwargs)
        with _Call(trial, label, _arguments(signature, args, kwargs), defaults) as call:
            return call.finish(await function(*args, **kwargs) if call.reaches_tool else None)

    wrapper = traced_async if inspect.iscoroutinefunction(function) else traced
    return _registered(wrapper, label)


def _registered(wrapper: Any, label: str) -> Any:
    vars(wrapper)["_failrate_tool"] = label
    DEFINED.add(wrapper.__module__)
    if trial := CURRENT.get():  # The running system made it, and not a worker's import.
        trial.logs_tool_calls()
    return wrapper


def _logging_trial() -> Trial | None:
    trial = active_trial()
    return trial if trial is not None and trial.pid == os.getpid() else stand_in(trial)


def _traced_in_place(wrapped: Any, name: str | None) -> bool:
    """Trace the functions inside a framework's tool, if this is one. An agent may hold it."""
    label = name or getattr(wrapped, "name", None)
    if not isinstance(label, str):
        return False
    if callable(invoke := getattr(wrapped, "on_invoke_tool", None)):  # The OpenAI Agents SDK.
        if not tool_name(invoke):
            wrapped.on_invoke_tool = _traced_invocation(invoke, label)
        return True
    inside = {key: getattr(wrapped, key, None) for key in ("func", "coroutine")}  # LangChain.
    for key, function in inside.items():
        if callable(function) and not tool_name(function):
            setattr(wrapped, key, tool(function, name=label))
    return any(map(callable, inside.values()))


def _traced_invocation(invoke: Any, label: str) -> Any:
    async def traced(context: Any, written: str) -> Any:
        if (trial := _logging_trial()) is None:
            return await invoke(context, written)
        try:
            arguments = load_json(written or "{}")
        except ValueError:
            arguments = written
        with _Call(trial, label, arguments, {}) as call:
            return call.finish(await invoke(context, written) if call.reaches_tool else None)

    return _registered(traced, label)


def tool_name(function: object) -> str | None:
    """The name under which `function` logs its calls, if `tool` has wrapped it."""
    return getattr(function, "_failrate_tool", None)


def _arguments(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return {**{str(index): value for index, value in enumerate(args)}, **kwargs}
    arguments = {}
    for name, value in bound.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        elif name not in ("self", "cls"):
            arguments[name] = value
    return arguments


class _Call:
    def __init__(
        self, trial: Trial, name: str, arguments: dict[str, Any], defaults: dict[str, Any]
    ) -> None:
        self.trial = trial
        self.name = name
        self.fault = _due_fault(trial, name)
        self.reaches_tool = self.fault is None or self.fault.after_effect
        event = tool_call(name, arguments)
        if unset := {key: value for key, value in defaults.items() if key not in arguments}:
            event["defaults"] = unset
        if self.fault:
            event["fault"] = self.fault.kind
        self.event_id = trial.add_event(to_json(event))
        self.started = time.perf_counter()

    def __enter__(self) -> _Call:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self.end({"error": f"{type(error).__name__}: {error}"})

    def end(self, outcome: ToolOutcome) -> None:
        outcome["duration_s"] = round(time.perf_counter() - self.started, 6)
        self.trial.amend(self.event_id, outcome)

    def finish(self, result: Any) -> Any:
        if fault := self.fault:
            told = fault.outcome(self.name, to_json(result))
            if "error" in told:
                raise (TimeoutError if fault.kind == "timeout" else RuntimeError)(told["error"])
            result = told["result"]
        self.end({"result": result})
        return result


def _due_fault(trial: Trial, name: str) -> ToolFault | None:
    fault = trial.fault
    if not isinstance(fault, ToolFault) or fault.tool not in (None, name):
        return None
    count = trial.tool_calls[fault.tool] = trial.tool_calls.get(fault.tool, 0) + 1
    return fault if count == fault.call else None
