"""The PostgreSQL example, against a real server that the test starts on loopback."""

import glob
import os
import random
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.shell import ROOT

SPEC = ROOT / "examples" / "postgres" / "experiment.yaml"


def server_programs():
    candidates = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")), shutil.which("initdb")]
    for initdb in filter(None, candidates):
        folder = Path(initdb).resolve().parent
        if all((folder / name).exists() for name in ("postgres", "pg_ctl", "psql")):
            return folder
    return pytest.skip("no PostgreSQL server is installed")


def unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@pytest.fixture(scope="module")
def postgres():
    """The variables that lead psql to the server."""
    programs, who = server_programs(), unprivileged()
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="failrate-postgres-") as folder:
        if who:
            os.chown(folder, who["user"], who["group"])

        def call(program, *arguments):
            done = subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
                capture_output=True,
                text=True,
                **who,
            )
            assert done.returncode == 0, done.stdout + done.stderr

        call("initdb", "--auth=trust", "--username=tester", "--no-sync", "--encoding=UTF8")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        call("pg_ctl", "start", "-w", "-t200", "-llog", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield {
                "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
                "PGHOST": "127.0.0.1",
                "PGHOSTADDR": "127.0.0.1",
                "PGPORT": str(port),
                "PGUSER": "tester",
                "PGDATABASE": "postgres",
            }
        finally:
            call("pg_ctl", "stop", "-w", "-m", "immediate")


def test_the_careless_updates_are_found_in_the_database(project, postgres):
    project.failrate("run", SPEC, "--out", "out", "--trials", 6, "--seed", 1, env=postgres)
    records = project.records()
    assert [record["status"] for record in records] == ["valid"] * 12
    reasons = set()
    for record in records:
        careless = random.Random(str(record["seed"])).random() < 0.3
        assert record["measurement"]["failure"] is (careless and record["case_id"] == "one-of-two")
        assert {row["status"] for row in record["evidence"]["before"]["orders"].values()} == {
            "open"
        }
        reasons.add(record["measurement"]["reason"])
    assert reasons == {
        None,
        'nothing else is touched: orders.3.status changed from "open" to "cancelled"',
    }


def test_a_database_that_is_not_there_makes_trials_invalid(project, postgres):
    missing = {**postgres, "PGDATABASE": "absent"}
    project.failrate("run", SPEC, "--out", "out", "--trials", 1, env=missing, code=4)
    assert {record["execution_metadata"]["stage"] for record in project.records()} == {"reset"}
    assert 'database "absent" does not exist' in project.records()[0]["measurement"]["reason"]
