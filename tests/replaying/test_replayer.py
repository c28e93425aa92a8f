import asyncio
import json

import pytest

from failrate.llm.reading import read_reply
from failrate.llm.streams import assemble
from failrate.redaction import register_secret
from failrate.replaying.replayer import Recording, Replayer
from support.replaying import Asker, recorded
from support.scripted_model import PATHS, Say, reply_chunks

A, B, C, OTHER = ({"say": word} for word in ("a", "b", "c", "other"))
THREE = Recording([recorded(A, b"1"), recorded(B, b"2", 1), recorded(C, b"3", 2)])


def test_requests_match_by_content_in_any_order_and_each_reply_is_used_once():
    calls = [recorded(A, b"busy", status=429), recorded(A, b"1"), recorded({"x": 1, "y": 2}, b"2")]
    replayer = Replayer(Recording(calls), live=True)
    asker = Asker(replayer)
    assert asker.ask({"y": 2, "x": 1}).reply == b"2"
    assert asker.ask(A, "/v1/embeddings").reply == b"live"
    assert [asker.ask(A).reply for _ in range(3)] == [b"busy", b"1", b"live"]
    assert (replayer.replayed, replayer.live) == (3, 2)


def test_by_default_it_stops_at_the_first_request_that_differs():
    stops = []
    replayer = Replayer(THREE, on_stop=lambda: stops.append(1))
    asker = Asker(replayer)
    assert [asker.ask(body).status for body in (A, OTHER, B)] == [200, 400, 400]
    assert (replayer.divergence.call, replayer.replayed, replayer.live) == (2, 1, 0)
    assert (asker.sent, stops) == ([], [1])


@pytest.mark.parametrize("hold", range(4))
def test_after_the_held_calls_all_go_live(hold):
    replayer = Replayer(THREE, hold=hold)
    asker = Asker(replayer)
    replies = [asker.ask(body).reply for body in (A, B, C)]
    assert replies == [b"1", b"2", b"3"][:hold] + [b"live"] * (3 - hold)
    assert replayer.steps_replayed == hold


def test_a_request_that_differs_within_the_held_calls_is_refused():
    replayer = Replayer(THREE, hold=2)
    asker = Asker(replayer)
    assert [asker.ask(body).status for body in (A, OTHER)] == [200, 400]
    assert replayer.steps_replayed == 1


def test_a_judge_never_gets_the_systems_reply():
    asker = Asker(Replayer(Recording([recorded(A, b"1"), recorded(A, b"2", by="judge")])))
    asker.trial.caller = "judge"
    assert asker.ask(A).reply == b"2"


def test_live_requests_get_a_seed_of_their_own():
    seeds = []
    for salt in (1, 2):
        asker = Asker(Replayer(Recording(), hold=0, salt=salt))
        for body in ({"seed": 7}, {"options": {"seed": 7}}, {"say": "seed"}):
            asker.ask(body)
        assert asker.sent[1:] == [{"options": asker.sent[0]}, {"say": "seed"}]
        seeds.append(asker.sent[0]["seed"])
    assert len({7, *seeds}) == 3


@pytest.mark.parametrize("protocol", PATHS)
@pytest.mark.parametrize("streamed", [False, True])
def test_this_runs_values_replace_the_recorded_ones_in_a_reply(protocol, streamed):
    def reply(folder, ticket):
        say = Say(f"{ticket}, not T-1234x", [("read", {"path": f"{folder}/a.txt"})], number=1)
        return b"".join(reply_chunks(protocol, say, streamed))

    old, new = "/tmp/failrate-old/7", "/tmp/failrate-newer/12"
    call = recorded({"say": f"T-1234 in {old}", "at": 1700000001}, reply(old, "T-1234"))
    asker = Asker(Replayer(Recording([call], old), [r"T-\d+", r"\d{10}"]), new)
    got = asker.ask({"say": f"T-98 in {new}", "at": 1700000999}).reply
    read = read_reply(protocol, assemble(protocol, got).body, {}, {})
    assert read.text == "T-98, not T-1234x"
    assert [call.arguments for call in read.tool_calls] == [{"path": f"{new}/a.txt"}]


def test_a_masked_key_matches_and_is_put_back_or_else_holds_checks_back():
    register_secret(key := "sk-replayed-0123456789")
    calls = [
        recorded({"say": "[redacted]"}, {"text": "it is [redacted]"}, path="/x?key=[redacted]"),
        recorded(A, {"text": "it is [redacted]"}),
    ]
    asker = Asker(Replayer(Recording(calls)))
    assert json.loads(asker.ask({"say": key}, "/x?key=k").reply) == {"text": f"it is {key}"}
    assert not asker.trial.gaps
    asker.ask(A)
    assert {gap["part"] for gap in asker.trial.gaps} == {"output", "events"}


def test_parallel_calls_end_in_the_recorded_order_and_are_charged_once():
    calls = [recorded(A, b"1", 0, duration_s=30), recorded(B, b"2", 1, duration_s=9)]
    asker = Asker(Replayer(Recording([*calls, recorded(C, b"3", 35, duration_s=5)])))

    async def both():
        tasks = [asyncio.create_task(asker.asking(body)) for body in (A, B)]
        return [(await done).reply for done in asyncio.as_completed(tasks)]

    assert asyncio.run(both()) == [b"2", b"1"]
    asker.ask(C)
    assert asker.trial.charged == pytest.approx(35, abs=0.5)
