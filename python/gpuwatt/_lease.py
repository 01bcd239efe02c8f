"""The leases of one `with` block, and the thread that keeps them."""
from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

from ._client import Client, Json
from ._errors import Error, Refused, warn_of, warn_once
from ._gpus import ADVICE, HIP, Wanted

TTL_SECONDS = 10
RENEW_SECONDS = 2.0


class Leases(threading.Thread):
    """Takes a lease on each card, renews them until `leaving` is set, and ends them."""

    def __init__(self, watts: int | str, wanted: Wanted, scope: str, quiet_at_first: bool,
                 earlier: Sequence[Leases]) -> None:
        super().__init__(name="gpuwatt-cap", daemon=True)
        self.scope = scope
        self.watts: dict[str, int | None] = {}
        self.failure = ""  # The first.
        self.tried = threading.Event()
        self.leaving = threading.Event()
        self._asked_watts = watts
        self._wanted = wanted
        self._quiet_at_first = quiet_at_first
        self._earlier = list(earlier)  # Blocks that have been left, whose leases would be in the way.
        self._pid = os.getpid()
        self._ids: dict[str, str] | None = None  # By card; "" while there is no lease on it.

    def run(self) -> None:
        while self._earlier:
            self._earlier.pop().join()
        while not self.leaving.is_set():
            self._renew_all()
            self.tried.set()
            self.leaving.wait(RENEW_SECONDS)
        for lease_id in filter(None, (self._ids or {}).values()):
            with suppress(Error):  # It lapses by itself.
                Client().call("DELETE", f"/leases/{lease_id}")

    def _renew_all(self) -> None:
        watts = {}
        try:
            client = Client()
            if self._ids is None:
                self._ids = dict.fromkeys(self._choose(client), "")
            for gpu in list(self._ids):
                if lease := self._renew(client, gpu, self._ids):
                    watts[gpu] = lease["power_cap"]["watts"]
                    if lease["power_cap"]["warning"] and not lease["outranked"]:
                        warn_once(f"{gpu}: {lease['power_cap']['warning']}")
        except Exception as error:  # Nothing that a server sends may end this thread.
            self._fail(error)
        self.watts = watts

    def _choose(self, client: Client) -> tuple[str, ...]:
        choice = self._wanted.choose(client.call("GET", "/gpus")["gpus"])
        if choice.note:
            raise Error(f"nothing says which of the {len(choice.ids)} cards this job uses: set {HIP}, or {ADVICE}")
        return choice.ids

    def _renew(self, client: Client, gpu: str, ids: dict[str, str]) -> Json | None:
        try:
            if ids[gpu]:
                lease = client.call("PUT", f"/leases/{ids[gpu]}", {})
            elif self.leaving.is_set():
                return None
            else:
                lease = client.call("POST", f"/gpus/{gpu}/leases", {
                    "watts": self._asked_watts, "ttl_seconds": TTL_SECONDS, "holder": f"python {self._pid}",
                    "scope": self.scope})
        except Refused as refusal:
            if refusal.reason == "lease_ended_by_hand":
                del ids[gpu]
            elif ids[gpu] and refusal.status == HTTPStatus.NOT_FOUND:
                warn_once(f"the cap on {gpu} was lost for a while, as in a restart of the daemon, and is set again")
                ids[gpu] = ""
                return self._renew(client, gpu, ids)
            self._fail(refusal, f" on {gpu}")
            return None
        ids[gpu] = lease["id"]
        return lease

    def _fail(self, error: Exception, where: str = "") -> None:
        consequence = f"cap({self._asked_watts!r}) is not held{where}"
        self.failure = self.failure or f"{consequence}: {error}"
        if self.tried.is_set() or not self._quiet_at_first:
            warn_of(error, consequence)
