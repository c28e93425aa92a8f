"""A chat API on loopback that echoes after 50 ms. It prints its URL, and ends with its input."""

import asyncio
import sys

from aiohttp import web


async def answer(request):
    question = (await request.json())["messages"][-1]["content"]
    await asyncio.sleep(0.05)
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
