"""Run the specs in examples/frameworks, with every provider's address on loopback."""

import importlib.util
import shutil

import pytest

from support.shell import ROOT

FOLDER = ROOT / "examples" / "frameworks"
APPLICATIONS = ["openai", "anthropic", "agents", "langgraph", "pydantic_ai", "node"]


def measure(project, name, root, *flags):
    needed = name.removesuffix("_faults")
    if needed == "node":
        present = shutil.which("node") and (FOLDER / "node_modules" / "openai").exists()
    else:
        present = importlib.util.find_spec(needed)
    if not present:
        pytest.skip(f"{needed} or its package is absent; `make test-real` installs them")
    variables = {
        "OPENAI_BASE_URL": f"{root}/v1",
        "OPENAI_API_BASE": f"{root}/v1",
        "ANTHROPIC_BASE_URL": root,
        "OPENAI_API_KEY": "not-a-real-key",
        "ANTHROPIC_API_KEY": "not-a-real-key",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
    }
    spec = FOLDER / f"{name}.yaml"
    return project.failrate("run", spec, "--out=out", "--json", *flags, env=variables)
