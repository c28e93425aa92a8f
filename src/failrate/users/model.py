"""A simulated user that a model plays, and the prompt that tells it how."""

from __future__ import annotations

import re
from dataclasses import dataclass

from failrate.errors import InvalidTrial, RunAborted
from failrate.experiment.case import Case
from failrate.experiment.conversation import Said, User, content_of
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject, as_text
from failrate.llm.client import ChatClient
from failrate.text import clip

PROMPT_VERSION = 1
"""Raise it with any change to what the model is sent, or to how its reply is read."""

_PROMPT = """\
You are playing a customer who is writing to a company's assistant. You are never the assistant.

Your private instructions:
<instructions>
{instructions}
</instructions>

- Write only the customer's next message, briefly and in your own words.
- Don't quote or mention the instructions. Give a fact when it is needed, not all at once.
- Make nothing up. If you are asked for something that the instructions don't give, say that you \
don't know.
- If the assistant needs an answer or a confirmation to go on, give it and wait for the result.
- When you have what you came for, or it is clear that you won't get it, write ###STOP### and \
nothing else."""
_NO_INSTRUCTIONS = "Get what your first message asks for."
_OPENING = "(The chat is open. Write your first message.)"
_BLANK = "(The assistant's reply was blank.)"
_STOP = re.compile(r"[*`\"]*#{2,3} ?STOP ?#{2,3}[*`\".]*", re.IGNORECASE)


@dataclass(kw_only=True, eq=False)
class ModelUser(User):
    client: ChatClient
    instructions: str | None = None
    """What it is told in every case, before the case's own instructions."""

    @property
    def model(self) -> str:
        return self.client.settings.model

    async def speak(self, turns: list[JsonObject], trial: Trial) -> Said:
        reply = await self.client.complete(self._messages(trial.case, turns), trial)
        if reply.finish == "length":
            raise InvalidTrial("its message was cut at the token limit")
        if reply.finish != "stop":
            raise InvalidTrial(f"its model's reply ended with `{reply.reason}`")
        message, stops = _STOP.subn("", reply.text)
        return Said(message.strip() or None, ends=bool(stops))

    def _messages(self, case: Case, turns: list[JsonObject]) -> list[JsonObject]:
        """The conversation from the customer's side, where the model's own role is `assistant`."""
        given = [as_text(part) for part in (self.instructions, case.user) if part is not None]
        prompt = _PROMPT.format(instructions="\n\n".join(given) or _NO_INSTRUCTIONS)
        messages = [{"role": "system", "content": prompt}, {"role": "user", "content": _OPENING}]
        for turn in turns:
            messages.append({"role": "assistant", "content": as_text(content_of(turn["input"]))})
            messages.append({"role": "user", "content": self._shown(turn["output"])})
        return messages

    def _shown(self, output: Json) -> str:
        if isinstance(output, (dict, list)) and self.sees is None:
            texts = output.items() if isinstance(output, dict) else ()
            key = next((key for key, value in texts if isinstance(value, str)), "reply")
            raise RunAborted(
                "unread_reply",
                f"the system replies with data, such as {clip(as_text(output), 100)}, and the "
                "spec doesn't say which part a customer would see.",
                f"Under `user`, set `sees` to a JMESPath into it, such as `sees: {key}`. "
                '`sees: "@"` shows all of it.',
            )
        return ("" if output is None else as_text(output)).strip() or _BLANK

    async def close(self) -> None:
        await self.client.close()
