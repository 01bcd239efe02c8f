from __future__ import annotations

import logging

_said: set[str] = set()


class CapError(RuntimeError):
    """A cap with `strict=True` could not be set."""


class Error(Exception):
    """Its text names the cause. It never reaches the user's code."""


class Unreachable(Error):
    """No daemon answered."""


class Refused(Error):
    def __init__(self, status: int, reason: str | None, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.reason = reason  # The code of the daemon's reason, if it has one.


def warn_once(message: str, topic: str = "") -> None:
    """Logs the first message on a topic. Unlike warnings.warn, no filter turns that into an exception."""
    if (topic or message) not in _said:
        _said.add(topic or message)
        logging.getLogger("gpuwatt").warning("gpuwatt: %s", message)


def warn_of(error: Exception, consequence: str) -> None:
    if isinstance(error, Unreachable):
        warn_once(f"{error}. Until one does, no energy is measured and no cap is set", "unreachable")
    elif isinstance(error, Refused):  # Its sentence may differ each time.
        warn_once(f"{consequence}: {error}", f"{consequence} {error.status} {error.reason}")
    else:
        warn_once(f"{consequence}: {error if isinstance(error, Error) else repr(error)}")
