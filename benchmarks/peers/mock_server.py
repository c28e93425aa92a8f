"""python mock_server.py SECONDS: a chat API on loopback that echoes after that long.

A stream has 50 pieces, a millisecond apart. It prints its URL, and ends with its input.
"""

import asyncio
import json
import sys

from aiohttp import web


def event(**parts):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return f"data: {json.dumps(head | parts)}\n\n".encode()


PIECE = event(choices=[{"index": 0, "delta": {"content": " word"}, "finish_reason": None}])
END = event(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])
END += event(choices=[], usage={"prompt_tokens": 12, "completion_tokens": 50}) + b"data: [DONE]\n\n"


async def stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(50):
        await response.write(PIECE)
        await asyncio.sleep(0.001)
    await response.write_eof(END)
    return response


async def answer(request):
    asked = await request.json()
    question = asked["messages"][-1]["content"]
    await asyncio.sleep(float(sys.argv[1]))
    if asked.get("stream"):
        return await stream(request)
    message = {"role": "assistant", "content": question}
    return web.json_response(
        {
            "id": "chatcmpl-1",
            "model": "mock",
            "choices": [{"finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 12, "completion_tokens": 2},
        }
    )


async def main():
    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
