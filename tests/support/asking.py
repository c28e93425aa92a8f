"""Run one trial of a `chat` or `http` system in this process, without the runner."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from failrate.blocks import Where
from failrate.environments.python import PythonEnvironment
from failrate.errors import FailrateError
from failrate.experiment.case import Case
from failrate.experiment.conversation import Turn
from failrate.experiment.trial import Trial
from failrate.systems.chat import ChatSystem
from failrate.systems.http import HttpSystem


@dataclass
class Asked:
    trial: Trial
    output: object = None
    error: FailrateError | None = None
    turns: list = field(default_factory=list)

    def events(self, kind):
        return [event for event in self.trial.events if event["type"] == kind]


def chat(mock, env=None, **block):
    """`mock` may also be a base URL."""
    block = {"base_url": getattr(mock, "url", mock), "model": "m", **block}
    return ChatSystem.build(block, Where(Path.cwd()), env and PythonEnvironment.of_instance(env))


def http(url, **block):
    return HttpSystem.build({"url": url, **block}, Where(Path.cwd()), None)


def ask(system, input="Hi", *, turns=None, env=None, fault=None):
    asked = Asked(Trial(Case("case", turns or input, turns=turns), seed=77))
    asked.trial.fault = fault

    async def once():
        try:
            if not turns:
                asked.output = await system.run(input, asked.trial, env)
            for asked.trial.turn, said in enumerate(turns or ()):
                asked.output = await system.take_turn(Turn(said, asked.turns), asked.trial, env)
                asked.turns.append({"input": said, "output": asked.output})
        except FailrateError as error:
            asked.error = error
        finally:
            await system.close()

    asyncio.run(once())
    return asked
