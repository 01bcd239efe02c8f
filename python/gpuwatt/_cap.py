"""A power cap for a block of code."""
from __future__ import annotations

import atexit
import os
import threading
import time

from ._errors import CapError, warn_once
from ._gpus import GpuNames, Wanted
from ._lease import Leases

SCOPE_VARIABLE = "GPUWATT_LEASE_SCOPE"
MAX_WAIT_SECONDS = 2.0


class Blocks:
    """This process's blocks. The daemon lets a lease outrank another whose scope its own begins with.

    A block lies within the latest open one of its thread. The main thread's is also put in the environment, so that
    other threads, child processes and the gpuwatt command nest within it.
    """

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)  # A forked process leaves its parent's caps alone.
        atexit.register(self._leave_all)

    def _forget(self) -> None:
        self._lock = threading.RLock()  # The garbage collector may close a generator's block at any point.
        self._open: dict[Leases, threading.Thread] = {}
        self._left: list[Leases] = []
        self._inherited_scope = ""
        self._slow: Leases | None = None

    @property
    def wait_seconds(self) -> float:
        """Nobody waits for the daemon again while it still keeps an earlier block waiting."""
        slow = self._slow
        stuck = slow and slow.is_alive() and (slow.leaving.is_set() or not slow.tried.is_set())
        return 0 if stuck else MAX_WAIT_SECONDS

    def add(self, watts: int | str, wanted: Wanted, strict: bool) -> Leases:
        with self._lock:
            if not self._scope_of(threading.main_thread()):
                self._inherited_scope = os.environ.get(SCOPE_VARIABLE, "")
            outer = self._scope_of(threading.current_thread()) or os.environ.get(SCOPE_VARIABLE)
            self._left = [leases for leases in self._left if leases.is_alive()]
            leases = Leases(watts, wanted, "/".join(filter(None, (outer, os.urandom(4).hex()))), strict, self._left)
            self._open[leases] = threading.current_thread()
            self._export()
        return leases

    def wait_until_tried(self, leases: Leases) -> None:
        if not leases.tried.wait(self.wait_seconds):
            self._slow = leases
            warn_once("the daemon is slow to answer, so the job goes on while its cap is being set", "unreachable")

    def leave(self, leases: Leases) -> None:
        with self._lock:
            if self._open.pop(leases, None) is None:
                return
            leases.leaving.set()
            self._left.append(leases)
            self._export()
        if leases.is_alive() and leases is not threading.current_thread():
            leases.join(self.wait_seconds)
            if leases.is_alive():
                self._slow = leases

    def _leave_all(self) -> None:
        """At exit, a generator or another thread may still be inside its block."""
        everything = [*self._left, *self._open]
        self._open.clear()
        for leases in everything:
            leases.leaving.set()
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        for leases in filter(Leases.is_alive, everything):
            leases.join(deadline - time.monotonic())

    def _scope_of(self, thread: threading.Thread) -> str:
        return next((leases.scope for leases, owner in reversed(self._open.copy().items()) if owner is thread), "")

    def _export(self) -> None:
        scope = self._scope_of(threading.main_thread()) or self._inherited_scope
        if not scope:
            os.environ.pop(SCOPE_VARIABLE, None)
        elif scope != os.environ.get(SCOPE_VARIABLE):
            os.environ[SCOPE_VARIABLE] = scope


BLOCKS = Blocks()


class Cap:
    """Entering and leaving wait for the daemon, at most 2 s each. If the process dies, the cap lapses within 10 s."""

    def __init__(self, watts: int | str, wanted: Wanted, strict: bool) -> None:
        self._asked_watts = watts
        self._wanted = wanted
        self._strict = strict
        self._leases: Leases | None = None

    @property
    def watts(self) -> dict[str, int | None]:
        """The cap in force on each card that is held, as of the last renewal. A policy may keep it lower."""
        return self._leases.watts if self._leases else {}

    def __enter__(self) -> Cap:
        if self._leases:
            raise RuntimeError("this cap is held already")
        leases = self._leases = BLOCKS.add(self._asked_watts, self._wanted, self._strict)
        try:
            leases.start()
            if not self._strict:
                BLOCKS.wait_until_tried(leases)
            elif leases.tried.wait() and leases.failure:
                raise CapError(leases.failure)
        except BaseException:  # Also Ctrl-C: Python leaves no block that it has not entered.
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        leases, self._leases = self._leases, None
        if leases:
            BLOCKS.leave(leases)


def cap(watts: int | str, *, gpus: GpuNames = None, strict: bool = False) -> Cap:
    """Caps the cards during a `with` block, at whole watts, "min", "max" or "default".

    `gpus` is as for measure, but several cards are never taken on a guess. With `strict`, the block is not entered
    unless every card is held: CapError says why.
    """
    return Cap(watts, Wanted.now(gpus), strict)
