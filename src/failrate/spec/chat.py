"""The settings of a `chat` block, under their former address."""

from failrate.blocks import Where
from failrate.llm import settings


def build_settings(raw: object, where: Where) -> settings.ChatSettings:
    return settings.build_settings(settings.parse_chat(raw, where), where)
