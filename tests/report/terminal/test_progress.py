import io

from failrate.report.terminal.progress import Progress
from support.outcomes import in_rounds


class Terminal(io.StringIO):
    def isatty(self):
        return True


def play(file, letters, seconds, total=100, done=0):
    now = [0.0]
    progress = Progress(file, total, done, clock=lambda: now[0])
    for record in in_rounds({"a": letters}):
        progress.add(record)
    for now[0] in seconds:
        progress.tick()
    progress.close()


def test_a_terminal_gets_the_running_rate_and_the_time_left(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    play(terminal := Terminal(), "PPPFI" * 4, [10], done=50)
    _, line, blank, end = terminal.getvalue().split("\r")
    assert line.endswith("] 70/100 trials, 4 failed (25%), 4 invalid, about 15 s left")
    assert len(line) < 80
    assert (blank, end) == (" " * len(line), "")


def test_a_short_run_writes_nothing_to_a_pipe():
    play(pipe := io.StringIO(), "PF", [0.5, 1, 9])
    assert pipe.getvalue() == ""


def test_a_long_run_writes_a_few_plain_lines_to_a_pipe():
    play(pipe := io.StringIO(), "", range(600))
    lines = pipe.getvalue().split("\n")[:-1]
    assert lines[0] == "0/100 trials, running for 10 s"
    assert len(lines) < 10
    assert all(line.isprintable() for line in lines)


def test_a_reader_that_left_does_not_end_the_run():
    class Gone(io.StringIO):
        def flush(self):
            raise BrokenPipeError

    play(pipe := Gone(), "P", [20, 60])
    assert pipe.getvalue().count("\n") == 2
