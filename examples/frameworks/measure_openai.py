"""Wrap the application's tools, so that their calls become evidence."""

import openai_app

import failrate

openai_app.TOOLS.update({name: failrate.tool(tool) for name, tool in openai_app.TOOLS.items()})

support = openai_app.support
