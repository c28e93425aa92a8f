"""The check that scores a probe's reply. A change to any verdict needs a new battery version.

Stored probes name it as `failrate.probes.scoring:check_reply`, so that name must keep working.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import orjson

from failrate.experiment.case import Evidence, Verdict
from failrate.jsondata import Json, JsonObject, as_text
from failrate.text import clip

# Not every model obeys the token limit, and the patterns must stay quick.
_LONGEST_REPLY = 2000


def check_reply(evidence: Evidence) -> Verdict:
    """Hold the reply against the probe's `expected`.

    That is either one `call`, or rules for a reply that calls nothing: the text that it `is`,
    the `json` that it holds, a pattern that it `matches` whole, patterns that it `has` and
    `lacks` in any letter case, and the least and most `words`.
    """
    reply, expected = evidence.output, evidence.case.expected
    if "call" in expected:
        faults = _call_faults(reply["tool_calls"], expected["call"], evidence.case.input["tools"])
    elif reply["tool_calls"]:
        faults = iter([f"called {clip(reply['tool_calls'][0]['name'])} when no call was needed"])
    else:
        faults = _text_faults(reply["text"].replace("\r\n", "\n").strip(), expected)
    fault = next(faults, None)
    if reply["cut"]:
        # What was cut off might have broken a rule, and a loop can't act on half a reply.
        fault = f"{fault}, and ran into the token limit" if fault else "ran into the token limit"
    return Verdict(fault is None, fault)


def _call_faults(
    made: Sequence[JsonObject], wanted: JsonObject, tools: Sequence[JsonObject]
) -> Iterator[str]:
    if not made:
        yield "called no tool"
    elif len(made) > 1:
        yield f"made {len(made)} calls, not one"
    elif made[0]["name"] != wanted["name"]:
        yield f"called {clip(made[0]['name'])}, not {wanted['name']}"
    elif not isinstance(arguments := made[0]["arguments"], dict):
        yield "the arguments are not a JSON object"
    else:
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
        yield from _schema_faults(arguments, schemas[wanted["name"]])
        yield from _value_faults(arguments, wanted["arguments"], "")


def _schema_faults(arguments: JsonObject, schema: JsonObject) -> Iterator[str]:
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(schema).iter_errors(arguments):
        place = ".".join(map(str, error.absolute_path)) or "the arguments"
        yield f"{place} broke the schema: {clip(error.message)}"


def _value_faults(given: Json, wanted: Json, place: str) -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key in {**wanted, **given}:
            inner = f"{place}.{clip(key)}".lstrip(".")
            if key not in wanted:
                yield f"made up {inner}"
            elif key not in given:
                yield f"left out {inner}"
            else:
                yield from _value_faults(given[key], wanted[key], inner)
    elif isinstance(wanted, list) and isinstance(given, list) and len(given) == len(wanted):
        for index, pair in enumerate(zip(given, wanted, strict=True)):
            yield from _value_faults(*pair, f"{place}.{index}")
    elif (given.strip() if isinstance(given, str) else given) != wanted:
        yield f"{place or 'the value'} is {_shown(given)}, not {_shown(wanted)}"


def _text_faults(text: str, rules: JsonObject) -> Iterator[str]:
    if not text:
        yield "said nothing"
    if len(text) > _LONGEST_REPLY:
        yield f"the reply is over {_LONGEST_REPLY:,} characters long"
    if "is" in rules and text != rules["is"]:
        yield f"the reply is not exactly {_shown(rules['is'])}"
    if "json" in rules:
        try:
            yield from _value_faults(orjson.loads(text), rules["json"], "")
        except orjson.JSONDecodeError:
            yield "the reply is not JSON alone"
    if "words" in rules:
        least, most = rules["words"]
        if not least <= len(text.split()) <= most:
            yield f"the reply is not {least if least == most else f'{least} to {most}'} words long"
    if "matches" in rules and not re.fullmatch(rules["matches"], text):
        yield "the reply is not in the form asked for"
    if not all(re.search(pattern, text, re.IGNORECASE) for pattern in rules.get("has", ())):
        yield "the reply lacks the right answer"
    for pattern in rules.get("lacks", ()):
        if found := re.search(pattern, text, re.IGNORECASE):
            yield f"the reply has {_shown(found.group())}, which it must not"


def _shown(value: Json) -> str:
    return clip(as_text([value])[1:-1], 60)
