"""python with_aiohttp.py TRIALS BASE_URL. The least that a client of a chat API can do."""

import asyncio
import itertools
import sys

import aiohttp
import work


async def ask(session, url, questions):
    for question in questions:
        body = {"model": "mock", "messages": [{"role": "user", "content": question}]}
        async with session.post(url, json=body) as response:
            assert (await response.json())["choices"][0]["message"]["content"] == question


async def main(trials, url):
    questions = itertools.islice(itertools.cycle(work.CASES.values()), trials)
    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(ask(session, url, questions) for _ in range(work.CONCURRENCY)))


asyncio.run(main(int(sys.argv[1]), f"{sys.argv[2]}/chat/completions"))
