"""Small files in other tools' formats, and a short way to say what was read from one."""

import io
import json
import struct
import zipfile
import zlib

import openpyxl
import zstandard

from failrate.sources import ImportOptions, open_sources


def write(path, content):
    """Bytes and text are written as they are, and anything else as JSON."""
    if not isinstance(content, (bytes, str)):
        content = json.dumps(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def systems(*paths, **options):
    return open_sources(paths, ImportOptions(**options))


def one(*paths, **options):
    (source,) = systems(*paths, **options)
    return source


def outcomes(source):
    """Each case's trials in order of repeat: P a pass, F a failure, I invalid."""
    found = {}
    for record in sorted(source.read(), key=lambda record: record.repeat or 0):
        letter = {False: "P", True: "F", None: "I"}[record.failed]
        found[record.condition_id] = found.get(record.condition_id, "") + letter
    return found


def warnings(source):
    list(source.read())
    return {notice.code: notice.message for notice in source.notices}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def zipped(members, zstd=False):
    """`zipfile` can't write zstd, so those members are stored ready packed and then relabelled."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_STORED if zstd else zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            plain = content if isinstance(content, bytes) else json.dumps(content).encode()
            file.writestr(name, zstandard.compress(plain) if zstd else plain)
            if zstd:
                member = file.getinfo(name)
                member.compress_type, member.file_size = 93, len(plain)
                member.CRC = zlib.crc32(plain)
    return data.getvalue()


def with_false_size(archive, size):
    """The same archive, claiming that its last member is only `size` bytes long."""
    entry = archive.rindex(b"PK\x01\x02")
    return archive[: entry + 24] + struct.pack("<I", size) + archive[entry + 28 :]


CHAT = [
    {"role": "system", "content": "# Airline Agent Policy"},
    {"role": "user", "content": "Cancel it."},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c", "function": {"name": "cancel", "arguments": '{"id": 7}'}}],
    },
    {"role": "tool", "tool_call_id": "c", "content": "cancelled"},
    {"role": "assistant", "content": "Done."},
]


def tau_bench(*rewards):
    return [
        {"task_id": 0, "trial": trial, "reward": reward, "info": {}, "traj": CHAT}
        for trial, reward in enumerate(rewards)
    ]


def simulation(task, trial, reward, end="user_stop"):
    return {
        "id": f"{task}-{trial}",
        "task_id": task,
        "trial": trial,
        "termination_reason": end,
        "duration": 2.5,
        "agent_cost": 0.25,
        "reward_info": None if reward is None else {"reward": reward},
        "messages": [
            {"role": "user", "content": "Hi", "usage": {"prompt_tokens": 900}},
            {"role": "assistant", "content": "Hello", "usage": {"prompt_tokens": 11}},
        ],
    }


def tau2(simulations, tasks=("a",), trials=3):
    info = {"num_trials": trials, "agent_info": {"llm": "m"}}
    return {"info": info, "tasks": [{"id": id} for id in tasks], "simulations": simulations}


def sample(id, epoch, value, **more):
    scores = {} if value is None else {"match": {"value": value}}
    return {"id": id, "epoch": epoch, "input": "q", "target": "t", "scores": scores, **more}


def inspect_log(samples, status="success", **about):
    config = {"epochs": max((each["epoch"] for each in samples), default=1)}
    about = {"task": "quiz", "model": "lab/m", "config": config, **about}
    return {"version": 2, "status": status, "eval": about, "samples": samples}


def inspect_archive(log, zstd=False):
    members = {f"samples/{s['id']}_epoch_{s['epoch']}.json": s for s in log["samples"]}
    return zipped({**members, "header.json": {**log, "samples": None}}, zstd)


def promptfoo_row(name, success, provider="p", prompt="Say {{x}}", **more):
    return {
        "provider": {"id": provider, "label": ""},
        "prompt": {"raw": "Say it", "label": prompt},
        "vars": {"x": name},
        "testCase": {"description": name},
        "success": success,
        "score": float(success),
        "gradingResult": {"pass": success, "reason": "why"},
        "response": {"output": "it", "tokenUsage": {"prompt": 3, "completion": 1}},
        "latencyMs": 250,
        **more,
    }


def promptfoo(rows):
    return {"evalId": "e", "results": {"version": 3, "results": rows}}


def terminal_bench(*resolved, **more):
    return {
        "results": [
            {
                "task_id": "t",
                "trial_name": f"t.{n}-of-{len(resolved)}.run",
                "is_resolved": r,
                **more,
            }
            for n, r in enumerate(resolved, 1)
        ]
    }


def harbor_trial(reward, exception=None):
    return {
        "task_name": "t",
        "trial_name": "t__1",
        "agent_info": {"name": "agent", "model_info": {"name": "m"}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception, "exception_message": "no"},
    }


def human_eval(*passed):
    return [{"task_id": "H/0", "completion": "pass", "result": "x", "passed": p} for p in passed]


def junit(*tests):
    """Each test is a name, or a name and the XML inside its element."""
    pairs = [(test, "") if isinstance(test, str) else test for test in tests]
    body = "".join(
        f'<testcase classname="m" name="{n}" time="0.5">{x}</testcase>' for n, x in pairs
    )
    return f'<?xml version="1.0"?><testsuites><testsuite name="s">{body}</testsuite></testsuites>'
