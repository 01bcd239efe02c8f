"""The one thread that asks the daemon about every window, so that the user's threads need not."""
from __future__ import annotations

import os
import threading
import time
from weakref import WeakSet

from ._client import Client, Json
from ._energy import SHORT_WINDOW_SECONDS, Energy, Totals
from ._errors import Error, warn_of, warn_once
from ._gpus import Wanted

MAX_WINDOWS_A_REQUEST = 32  # Within the daemon's limits for 32 cards each.
MIN_POLL_SECONDS = 0.02
SHORT_POLL_SECONDS = 0.25
LONG_POLL_SECONDS = 1.0  # Also the most that a restart of the daemon loses, beyond the time that it is down.
MAX_CLOCK_STEP_SECONDS = 0.02


def now() -> float:
    """The daemon's clock too, if it is on this machine."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Window:
    """The user's thread sets `end`, and the meter's thread the rest."""

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.totals = Totals()
        self.energy = Energy()
        self.finished = threading.Event()
        self.end: float | None = None
        self.start = self.counted_to = now()

    def add(self, cards: list[Json], counted_to: float) -> None:
        self.totals.add(cards)
        self.counted_to = counted_to
        self.energy = self.totals.energy(counted_to - self.start)
        final = self.end is not None and counted_to >= self.end
        for topic, note in self.totals.notes.items():
            if topic != "error" and (final or counted_to - self.start > SHORT_WINDOW_SECONDS):
                warn_once(note, topic)
        if final:
            self.finished.set()

    def fail(self, error: Exception) -> None:
        """An open window goes on: the daemon may be back before its end."""
        warn_of(error, "energy is not measured")
        self.totals.notes["error"] = str(error)
        if self.end is not None:
            self.energy = self.totals.energy(self.end - self.start)
            self.finished.set()


class Meter:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.answering = True  # While it is false, nobody waits for a figure.
        self._lock = threading.Lock()
        self._changed = threading.Event()
        self._windows: WeakSet[Window] = WeakSet()  # One that nobody holds needs no figure.
        self._running = False
        self._client: Client | None = None
        self._gpus: list[Json] = []
        self._clock_offset_seconds = 0.0

    def open(self, window: Window) -> None:
        with self._lock:
            self._windows.add(window)
            if not self._running:
                threading.Thread(target=self._run, name="gpuwatt-meter", daemon=True).start()
                self._running = True
        self._changed.set()

    def close(self, window: Window) -> None:
        window.end = now()
        self._changed.set()

    def _run(self) -> None:
        while True:
            self._changed.clear()
            poll_seconds = self._poll()
            time.sleep(MIN_POLL_SECONDS)
            self._changed.wait(poll_seconds)

    def _poll(self) -> float | None:
        """Returns the seconds until the next poll is due."""
        with self._lock:
            self._windows -= {window for window in self._windows if window.finished.is_set()}
            windows = list(self._windows)
        if not windows:
            self._client = None  # The next window finds the daemon and its cards afresh.
            return None
        try:
            for first in range(0, len(windows), MAX_WINDOWS_A_REQUEST):
                self._count(windows[first:first + MAX_WINDOWS_A_REQUEST])
        except Exception as error:  # Nothing that a server sends may end this thread.
            self._client, self.answering = None, False
            for window in windows:
                window.fail(error)
            return LONG_POLL_SECONDS
        if any(window.end is not None for window in windows):
            return 0
        return SHORT_POLL_SECONDS if any(map(is_short, windows)) else LONG_POLL_SECONDS

    def _count(self, windows: list[Window]) -> None:
        if self._client is None:
            self._client = Client()
            self._gpus = self._client.call("GET", "/gpus")["gpus"]
        offset = self._clock_offset_seconds
        asked = [(window, gpus, max(window.end or now(), window.counted_to))
                 for window in windows if (gpus := self._choose(window))]
        answers = self._ask(self._client, [
            {"gpus": gpus, "start_seconds": window.counted_to + offset, "end_seconds": end + offset,
             "fast": window.end is not None or is_short(window)} for window, gpus, end in asked])
        if abs(self._clock_offset_seconds - offset) > MAX_CLOCK_STEP_SECONDS:
            self._changed.set()  # The answers are for other times than were meant.
            return
        for (window, _, end), answer in zip(asked, answers):
            counted_to = answer["end_seconds"]
            window.add(answer["gpus"], end if counted_to >= end + offset else counted_to - offset)
        self.answering = True

    def _choose(self, window: Window) -> tuple[str, ...]:
        if window.totals.by_gpu and window.totals.by_gpu.keys() <= {gpu["id"] for gpu in self._gpus}:
            return tuple(window.totals.by_gpu)
        try:
            choice = window.wanted.choose(self._gpus)
        except Error as error:
            window.fail(error)
            return ()
        if choice.note:
            window.totals.notes["choice"] = choice.note
            warn_once(choice.note, "choice")
        return choice.ids

    def _ask(self, client: Client, windows: list[Json]) -> list[Json]:
        sent_at = now()
        reply = client.call("POST", "/meter", {"windows": windows})
        # The daemon read its clock during the call. That bounds the offset, which on one machine stays at 0.
        least, most = reply["clock_seconds"] - now(), reply["clock_seconds"] + 0.001 - sent_at
        self._clock_offset_seconds = min(max(self._clock_offset_seconds, least), most)
        answers: list[Json] = reply["windows"]
        return answers


def is_short(window: Window) -> bool:
    return now() - window.start < SHORT_WINDOW_SECONDS


METER = Meter()
