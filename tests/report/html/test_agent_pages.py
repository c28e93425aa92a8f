"""The pages of a captured agent, its explanation, variants, a history and a conversation."""

import itertools
import shlex

import pytest
from playwright.sync_api import expect

import failrate
from failrate.records import outcome_record
from failrate.report.html.explanation import render_explanation
from failrate.report.html.history import render_history
from support.capturing import free_port
from support.conversing import says, talk
from support.pages import page_of
from support.replaying import Shop, write_shop
from support.scripted_model import ScriptedModel
from support.shell import Project
from support.visiting import assert_reads_well_on_a_phone, headings, section

RETRYING = """
import json, os, urllib.error, urllib.request

def look_up(order):
    return "order 7 cost 20"

def refund(amount):
    return f"refunded {amount}"

def agent(said):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    messages = [{"role": "user", "content": said}]
    while True:
        body = json.dumps({"model": "m", "messages": messages}).encode()
        try:
            reply = json.load(urllib.request.urlopen(url, body))["choices"][0]["message"]
        except urllib.error.HTTPError:
            continue
        messages.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            tool = globals()[call["function"]["name"]]
            result = tool(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
"""
VARIANTS = "variants: {big: {}, small: {chat: {model: small}}}\n"
VARIANTS += "gate: {baseline_variant: big}"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder in which every run was made, and each page's text by its name."""
    project, pages, shop = Project(tmp_path_factory.mktemp("agent")), {}, Shop(None)

    def run(out, kind="python", more="", **options):
        spec = write_shop(project, kind, model.base_url, RETRYING, more)
        failrate.run(spec, out=out, concurrency=1, **options)
        return (project.path / out / "report.html").read_text(encoding="utf-8")

    with pytest.MonkeyPatch.context() as patch, ScriptedModel(shop) as model:
        patch.chdir(project.path)
        patch.setenv("OPENAI_BASE_URL", model.base_url)
        patch.setenv("OPENAI_API_KEY", "sk-made-up-for-a-page")
        shop.amounts = lambda heard: 200 if heard.body["model"] == "small" else 20
        pages["variants"] = run("variants", "chat", VARIANTS, trials=10)
        for night, amount in enumerate([20, 20, 200, 200]):
            shop.amounts = lambda heard, amount=amount: amount
            run(f"night-{night}", trials=10)
        nights = failrate.history(*(f"night-{night}" for night in range(4)))
        pages["history"] = render_history(nights.to_dict())
        amounts = itertools.cycle([200, 200, 20, 20, 20, 20, 20, 20, 20, 20])
        shop.amounts = lambda heard: next(amounts)
        pages["captured"] = run("my run", more="perturbations: [{model_fault: error}]", trials=1)
        records = failrate.load("my run").records
        plain = next(record.trial_id for record in records if not record.perturbation_id)
        pages["explain"] = render_explanation(failrate.explain("my run", trial=plain).to_dict())
        talk(project, user=says("It is order 7."), out="talk")
        pages["talk"] = (project.path / "talk/report.html").read_text(encoding="utf-8")
    return project, pages


def test_a_captured_trial_shows_its_calls_and_commands_that_work(made, visit):
    project, pages = made
    page = visit(pages["captured"])
    page.locator(".case", has_text="under model_fault").locator("a").click()
    story = page.locator(".story").first
    expect(story.locator("header")).to_contain_text(
        "4 model calls · 1 retry · 33 tokens in, 21 out"
    )
    expect(story.locator("ol > li")).to_contain_text(
        [
            "Model call 1 injected fault: errorthe model call failed: HTTP 500",
            "Model call 2 · scripted-1 · 11 tokens in, 7 out retry",
            "look_up(order=7)→ order 7 cost 20",
            "Model call 3",
            "refund(amount=200)",
            "Model call 4",
        ]
    )
    shown = story.text_content()
    for internal in ("event_id", "fr-c", "offset", ".zst", "tool_calls_logged", "executed"):
        assert internal not in shown
    replay, explain = story.locator(".command").all_inner_texts()
    assert explain == replay.replace("replay", "explain")
    stopped = {"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}/v1"}
    assert "it was reproduced" in project.failrate(*shlex.split(replay)[1:], env=stopped).out


def test_a_gap_in_the_evidence_is_said_in_words(visit):
    gaps = [{"part": "events", "reason": "the trial ended with 1 model call under way"}]
    page = visit(page_of([outcome_record("a", True, evidence={"gaps": gaps})]), "#trial-1")
    expect(page.locator(".gaps li")).to_have_text("the trial ended with 1 model call under way")
    expect(page.locator("dialog")).not_to_contain_text("failrate replay")


def test_the_explanation_marks_the_deciding_call(made, visit):
    page = visit(made[1]["explain"])
    expect(page.locator(".deciding")).to_have_text(
        "Model call 2 decided itcalled refund(amount=200)"
    )
    expect(section(page, "in those that passed")).to_contain_text("refund(amount=20)")
    expect(page.locator(".command")).to_contain_text("failrate replay 'my run' --trial")


def test_variants_are_ranked_and_a_failed_gate_leads_to_its_trials(made, visit):
    page = visit(made[1]["variants"])
    expect(page.get_by_label("Summary").first.locator("tbody th")).to_have_text(["big", "small"])
    expect(page.locator(".verdict h2")).to_have_text("The gate failed for small")
    expect(page.locator(".before-and-now .rate")).to_have_text(["0% failed", "100% failed"])
    section(page, "What got worse: small").get_by_role("link", name="Read a failure").click()
    expect(page.locator("dialog[open]")).to_contain_text("refund(amount=200)")


def test_a_history_marks_its_change_and_gives_a_shared_warning_once(made, visit):
    page = visit(made[1]["history"])
    expect(page.locator(".changes .worse").first).to_contain_text("rose from 0% to 100%")
    expect(page.locator(".chart .guide")).to_have_count(1)
    shades = page.locator(".heat i").evaluate_all("cells => cells.map(cell => cell.className)")
    assert shades == ["shade-0", "shade-0", "shade-4", "shade-4"]
    history = failrate.history(*(made[0].path / f"night-{night}" for night in (0, 1))).to_dict()
    history["warnings"] = [
        {"code": "outage", "message": f"{run['path']}: It was down."} for run in history["runs"]
    ]
    expect(visit(render_history(history)).locator(".warning li")).to_have_count(1)


def test_a_conversation_reads_turn_by_turn(made, visit):
    page = visit(made[1]["talk"], "#trial-1")
    expect(headings(page)).to_have_text(["Trial 1 passed"])
    expect(page.locator(".step .who")).to_have_text(["user", "assistant"] * 2)
    expect(page.locator(".step").last).to_contain_text("heard It is order 7.")
    expect(page.locator(".ending")).to_have_text("The simulated user ended the conversation.")


@pytest.mark.parametrize("name", ["captured", "explain", "variants", "history", "talk"])
def test_each_reads_on_a_phone(made, visit, name):
    assert_reads_well_on_a_phone(visit, made[1][name])
