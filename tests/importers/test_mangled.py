"""Whatever is done to a file, it gives a result or a clear error."""

import copy
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.analysis.counts import count_trials
from failrate.analysis.failures import FailureCollector
from failrate.analysis.release.collector import ReleaseCollector
from failrate.errors import BadInput
from failrate.exporters.baseline import baseline_of, baseline_text
from failrate.exporters.trials import trial_rows
from failrate.files.cases import read_cases
from support import importing as make
from support.importing import one, systems, write

LOG = make.inspect_log([make.sample(1, 1, "C", messages=make.CHAT), make.sample(1, 2, 0)])
COUNTS = {"valid": 2, "failed": 1, "invalid": 0, "planned": 2}
EXPORTED = {"trial_id": 1, "case_id": "a", "perturbation": "p", "status": "valid", "passed": True}
DOCUMENTS = {
    "tau-bench": make.tau_bench(1, 0),
    "tau2": make.tau2([make.simulation("a", 0, 1), make.simulation("a", 1, 0)]),
    "inspect": LOG,
    "promptfoo": make.promptfoo([make.promptfoo_row("a", True), make.promptfoo_row("b", False)]),
    "terminal-bench": make.terminal_bench(True, False, parser_results={"x": "failed"}),
    "harbor": make.harbor_trial(0, "AgentTimeoutError"),
    "human-eval": make.human_eval(True, False),
    "table": [{"id": "a", "run": n, "model": "m", "ok": n, "error": "", "x": 1} for n in (0, 1)],
    "baseline": {
        "kind": "failrate-baseline",
        "cases": [{"id": "a", **COUNTS, "perturbations": {"p": COUNTS}}],
    },
    "exported": [{**EXPORTED, "stage": "", "checks": [{"name": "c"}], "details": {"seed": 1}}],
}
FILES = {
    **{name: json.dumps(document, indent=1).encode() for name, document in DOCUMENTS.items()},
    "eval": make.inspect_archive(LOG),
    "zstd": make.inspect_archive(LOG, zstd=True),
    "junit": make.junit("t[1-2]", ("t[2-2]", "<failure>no</failure>")).encode(),
    "csv": b'Title\nid,run,passed,input\na,1,1,"x, y"\na,2,0,{}\nTotal,,1,\n',
    "counts": b"id,trials,passed\na,5,2\nb,4,4\n",
    "jsonl": make.lines(DOCUMENTS["table"]).encode(),
    "xlsx": make.workbook(s=[["id", "passed"], ["a", True], ["b", 0]]),
}
ODD = [
    None,
    True,
    -1,
    0.5,
    10**30,
    float("nan"),
    "",
    "x",
    "\ud83d",
    [],
    [None],
    [{}],
    {},
    {"a": []},
]


def is_read_or_refused(path):
    try:
        read_cases(path)
    except BadInput as error:
        assert error.file
    try:
        for source in systems(path):
            count_trials(source, [FailureCollector(), ReleaseCollector(source)])
            assert baseline_text(baseline_of(source))
            assert all(row["case_id"] for row in trial_rows(source))
    except BadInput as error:
        assert error.file


def places(value, place=()):
    yield place
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*place, key))


def replaced(document, place, value):
    holder = document = [copy.deepcopy(document)]
    for key in (0, *place)[:-1]:
        holder = holder[key]
    holder[(0, *place)[-1]] = value
    return document[0]


@pytest.mark.parametrize("name", DOCUMENTS)
@given(data=st.data())
def test_any_value_may_be_of_any_type(tmp_path_factory, name, data):
    place = data.draw(st.sampled_from(list(places(DOCUMENTS[name]))))
    document = replaced(DOCUMENTS[name], place, data.draw(st.sampled_from(ODD)))
    is_read_or_refused(write(tmp_path_factory.getbasetemp() / "typed", json.dumps(document)))


@pytest.mark.parametrize("name", FILES)
@given(where=st.floats(0, 1), length=st.sampled_from([0, 1, 5, 10**6]), junk=st.binary(max_size=3))
def test_any_bytes_may_be_lost_or_added(tmp_path_factory, name, where, length, junk):
    start = int(where * len(FILES[name]))
    mangled = FILES[name][:start] + junk + FILES[name][start + length :]
    is_read_or_refused(write(tmp_path_factory.getbasetemp() / "cut", mangled))


def with_sheet(xml, tmp_path):
    with zipfile.ZipFile(write(tmp_path / "book", FILES["xlsx"])) as book:
        members = {name: book.read(name) for name in book.namelist()}
    return make.zipped({**members, "xl/worksheets/sheet1.xml": xml})


LIMITS = {
    "expands to 101 MB": lambda _: make.zipped({"header.json": bytes(101_000_000)}, zstd=True),
    "damaged": lambda _: make.with_false_size(make.zipped({"header.json": bytes(10**6)}), 10),
    "XML entities": lambda _: '<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>',
    "declares XML entities": lambda folder: with_sheet(b'<!DOCTYPE t [<!ENTITY a "b">]>', folder),
    "reaches XFD1048576": lambda folder: with_sheet(b'<c r="A1"/><c r="XFD1048576"/>', folder),
    "elements nest deeper": lambda _: "<testsuite>" * 5000,
    "values nest deeper": lambda _: "[" * 100_000 + "]" * 100_000,
    "nest deeper": lambda _: '{"id":1,"ok":1}\n{"id":1,"ok":1,"x":' + "[" * 150 + "]" * 150 + "}",
    "Upgrade": lambda _: {**DOCUMENTS["baseline"], "format": 2},
    "Unpack": lambda _: b"\x1f\x8b\x08",
}


@pytest.mark.parametrize("words", LIMITS)
def test_a_file_past_a_limit_is_refused(tmp_path, words):
    with pytest.raises(BadInput, match=words):
        one(write(tmp_path / "file", LIMITS[words](tmp_path)))
