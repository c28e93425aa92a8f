"""Read a request's conversation, in any protocol: what the user said, and the tools' results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from failrate.jsondata import Json, JsonObject, as_list, as_text, mapping

_TEXT = ("text", "input_text", "output_text")


@dataclass(slots=True)
class Result:
    """A tool's result, with the call that it answers if the request repeats that too."""

    id: Json
    name: Json
    arguments: Json
    holder: JsonObject
    """The part of the request that carries it, under `key`."""
    key: str
    step: int
    """How many of the assistant's messages come before it."""

    @property
    def content(self) -> Json:
        return self.holder.get(self.key)

    @property
    def takes_text(self) -> bool:
        """False for a built-in tool whose result has a shape of its own, such as a screenshot."""
        return self.holder.get("type") not in ("computer_call_output", "shell_call_output")


@dataclass(slots=True)
class History:
    """The parts of a request's conversation that can be evidence."""

    said: list[tuple[int, Json]] = field(default_factory=list)
    """The content of each user's message, after the step that it follows."""
    results: list[Result] = field(default_factory=list)
    steps: int = 0
    """How many of the assistant's messages there are. What follows the last is new."""
    _open: list[tuple[Json, Json, Json]] = field(default_factory=list)

    def asked(self, id: Json, name: Json, arguments: Json) -> None:
        self._open.append((id, name, arguments))

    def answered(self, id: Json, name: Json, holder: JsonObject, key: str) -> None:
        """Pair a result with the first unanswered call of its id, or else of its name."""
        arguments = None
        for position, call in enumerate(self._open):
            if call[0] == id if id and call[0] else name in (None, call[1]):
                _, name, arguments = self._open.pop(position)
                break
        self.results.append(Result(id, name, arguments, holder, key, self.steps))

    def assistant(self) -> None:
        self.steps += 1
        if self.results and self.results[-1].step == self.steps - 1:
            self._open.clear()  # A call that was passed over must not take a later one's result.


def read_history(protocol: str, sent: JsonObject) -> History:
    """The conversation in a request's body. A wrong shape raises one of `WRONG_SHAPE`."""
    history = History()
    _READERS[protocol](sent, history)
    return history


def as_said(content: Json) -> Json:
    """A message's content as text. A part that is no text, such as an image, is only named."""
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        return content
    return "\n".join(
        as_text(part["text"])
        if "text" in part and part.get("type", "text") in _TEXT
        else f"[{part.get('type') or next(iter(part), '')}]"
        for part in content
    )


def _chat(sent: JsonObject, history: History) -> None:
    for message in sent.get("messages") or ():
        role = message.get("role")
        if role == "assistant":
            history.assistant()
            for call in message.get("tool_calls") or ():
                function = call.get("function") or call["custom"]
                history.asked(call.get("id"), function.get("name"), function.get("arguments"))
            if legacy := message.get("function_call"):
                history.asked(None, legacy.get("name"), legacy.get("arguments"))
        elif role == "user":
            history.said.append((history.steps, message.get("content")))
        elif role in ("tool", "function"):
            name = message.get("tool_name") or message.get("name")
            history.answered(message.get("tool_call_id"), name, message, "content")


def _responses(sent: JsonObject, history: History) -> None:
    given = sent.get("input") or ()
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        kind, role = item.get("type") or "", item.get("role")
        if role == "user":
            history.said.append((history.steps, item.get("content")))
        elif kind.endswith("_call_output"):
            history.answered(item.get("call_id") or item.get("id"), None, item, "output")
        elif role == "assistant" or kind.endswith("_call"):
            history.assistant()
            if kind == "function_call":
                history.asked(item.get("call_id"), item.get("name"), item.get("arguments"))


def _anthropic(sent: JsonObject, history: History) -> None:
    messages = sent["messages"]
    for message in messages:
        content = message["content"]
        blocks = content if isinstance(content, list) else ()
        if message["role"] == "assistant":
            if message is not messages[-1]:  # A last one is the start of the reply to come.
                history.assistant()
            for block in blocks:
                if block.get("type") == "tool_use":
                    history.asked(block.get("id"), block.get("name"), block.get("input"))
        elif message["role"] == "user":
            rest = []
            for block in blocks:
                if block.get("type") == "tool_result":
                    history.answered(block.get("tool_use_id"), None, block, "content")
                else:
                    rest.append(block)
            if rest or not blocks:
                history.said.append((history.steps, rest or content))


def _gemini(sent: JsonObject, history: History) -> None:
    for turn in as_list(sent["contents"]):
        rest = []
        if from_model := turn.get("role") == "model":
            history.assistant()
        for part in as_list(turn.get("parts")):
            if call := part.get("functionCall") or part.get("function_call"):
                history.asked(call.get("id"), call.get("name"), mapping(call.get("args")))
            elif result := part.get("functionResponse") or part.get("function_response"):
                history.answered(result.get("id"), result.get("name"), result, "response")
            else:
                rest.append(part)
        if rest and not from_model:
            history.said.append((history.steps, rest))


_READERS: dict[str, Callable[[JsonObject, History], None]] = {
    "openai": _chat,
    "ollama": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
