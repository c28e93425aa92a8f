import json
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import failrate


def ask(messages):
    repeat = failrate.current_trial().repeat
    body = json.dumps({"model": "m", "messages": messages, "user": str(repeat)}).encode()
    request = Request(os.environ["SHOP_MODEL_URL"] + "/chat/completions", body)
    try:
        with urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]
    except HTTPError:
        return {"content": "Try again later."}


def answer(item):
    messages = [{"role": "user", "content": item}]
    while (reply := ask(messages)).get("tool_calls"):
        [call] = reply["tool_calls"]
        result = f"refunded {json.loads(call['function']['arguments'])['amount']}"
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return reply["content"]
