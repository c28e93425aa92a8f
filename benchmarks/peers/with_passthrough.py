"""python with_passthrough.py PORT UPSTREAM: the least that a proxy on aiohttp can do."""

import asyncio
import sys

import aiohttp
from aiohttp import web


async def main(port, upstream):
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def forward(request):
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        url, body = upstream + request.path_qs, await request.read()
        async with session.post(url, data=body, headers=headers) as reply:
            kind = {"Content-Type": reply.headers["Content-Type"]}
            if reply.content_length is not None:
                return web.Response(status=reply.status, headers=kind, body=await reply.read())
            response = web.StreamResponse(status=reply.status, headers=kind)
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            return response

    server = web.Server(forward, access_log=None)
    await asyncio.get_running_loop().create_server(server, "127.0.0.1", int(port))
    await asyncio.Event().wait()


asyncio.run(main(*sys.argv[1:]))
