"""A run's progress, for standard error: one line redrawn on a terminal, a few lines in a log."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import IO

from failrate.records import Record
from failrate.text import duration, percent

_BAR_WIDTH = 20
_FIRST_LOG_LINE_S = 10.0
_LONGEST_SILENCE_S = 120.0


class Progress:
    """`done` slots were filled before this launch: they count as done, but not in the rate.

    An `open_ended` run usually stops well before its `total`.
    """

    def __init__(
        self,
        file: IO[str],
        total: int,
        done: int = 0,
        *,
        open_ended: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._file = file
        self._total, self._open_ended = total, open_ended
        self._earlier = done
        self._valid = self._failed = self._invalid = 0
        self._clock = clock
        self._started = clock()
        self._next_log_line = _FIRST_LOG_LINE_S
        self._redraws = file.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = 0

    def add(self, record: Record) -> None:
        if record["status"] == "valid":
            self._valid += 1
            self._failed += record["measurement"]["failure"]
        else:
            self._invalid += 1

    def tick(self) -> None:
        elapsed = self._clock() - self._started
        if self._redraws:
            self._draw(self._words(elapsed))
        elif elapsed >= self._next_log_line:
            self._next_log_line = elapsed + min(elapsed, _LONGEST_SILENCE_S)
            self._write(self._words(elapsed) + "\n")

    def close(self) -> None:
        """Leave the line empty for the summary."""
        if self._drawn:
            self._write(f"\r{' ' * self._drawn}\r")
            self._drawn = 0

    @property
    def _done(self) -> int:
        return self._earlier + self._valid + self._invalid

    def _words(self, elapsed: float) -> str:
        parts = [f"{self._done:,}/{self._total:,} trials"]
        if self._valid:
            parts.append(f"{self._failed:,} failed ({percent(self._failed / self._valid)})")
        if self._invalid:
            parts.append(f"{self._invalid:,} invalid")
        ran = self._done - self._earlier
        if not ran:
            parts.append(f"running for {duration(max(1, round(elapsed)))}")
        elif self._done < self._total:
            left = elapsed / ran * (self._total - self._done)
            about = "at most" if self._open_ended else "about"
            parts.append(f"{about} {duration(max(1, round(left)))} left")
        return ", ".join(parts)

    def _draw(self, words: str) -> None:
        """Only a carriage return is used, so that it suits any terminal and NO_COLOR."""
        room = self._columns() - 1
        width = min(_BAR_WIDTH, room - len(words) - 3)
        if width >= _BAR_WIDTH // 2:
            filled = min(width, width * self._done // max(self._total, 1))
            words = f"[{'#' * filled}{'.' * (width - filled)}] {words}"
        line = words.ljust(self._drawn)[:room]
        self._drawn = len(line)
        self._write(f"\r{line}")

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._file.fileno()).columns or 80
        except (OSError, ValueError):
            return 80

    def _write(self, text: str) -> None:
        try:
            self._file.write(text)
            self._file.flush()
        except (OSError, ValueError):
            pass  # A closed terminal or pipe must not cost the run.
