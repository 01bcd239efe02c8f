"""Finds the daemon as the gpuwatt command does, and calls its API."""
from __future__ import annotations

import http.client
import json
import os
import re
import socket
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ._errors import Error, Refused, Unreachable

Json = dict[str, Any]

DEFAULT_SOCKET = "/run/gpuwatt/api.sock"
DEFAULT_PORT = 10210
DEFAULT_TOKEN_FILE = Path("/var/lib/gpuwatt/token")
TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 16 << 20


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.socket_path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(TIMEOUT_SECONDS)
        self.sock.connect(self.socket_path)


@dataclass(frozen=True)
class Address:
    socket_path: str = ""
    host: str = ""
    port: int = DEFAULT_PORT
    path_prefix: str = ""
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return self.socket_path or f"{self.host} port {self.port}"

    def connection(self) -> http.client.HTTPConnection:
        if self.socket_path:
            return UnixConnection(self.socket_path)
        if self.tls:
            return http.client.HTTPSConnection(self.host, self.port, timeout=TIMEOUT_SECONDS, context=self.tls)
        return http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT_SECONDS)


def parse_address(text: str) -> Address:
    if text.lower().startswith("unix:") and text[5:]:
        return Address(socket_path=text[5:])
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.hostname and re.fullmatch(r"[\w.:/%~\[\]-]+", text, re.ASCII):
            tls = tls_context() if url.scheme == "https" else None
            port = url.port or (http.client.HTTPS_PORT if tls else DEFAULT_PORT)
            return Address(host=url.hostname, port=port, path_prefix=url.path.rstrip("/"), tls=tls)
    raise Error("GPUWATT_HOST is not one host: write box, box:10210 or https://box:PORT")


def tls_context() -> ssl.SSLContext:
    ca_file = os.environ.get("GPUWATT_CA_FILE") or None
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Error(f"cannot read certificates from GPUWATT_CA_FILE={ca_file}: {error}") from error
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # Python 3.13 would refuse the usual home-made certificate, which the command accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def listener_uids(port: int) -> set[int]:
    """The owners of the sockets that may take a connection to this port."""
    listening = "0A"
    tables = [table for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if table.exists()]
    rows = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
    return {int(row[7]) for row in rows if row[1].endswith(f":{port:04X}") and row[3] == listening}


def default_token(port: int) -> str:
    """The daemon's own token, if the port is the daemon's too: any user may listen on a free one."""
    with suppress(OSError, ValueError):
        token, owners = DEFAULT_TOKEN_FILE.read_text("utf-8-sig").strip(), listener_uids(port)
        if owners and owners <= {0, DEFAULT_TOKEN_FILE.stat().st_uid}:
            return token
    return ""


class Client:
    """Each call has a connection of its own, so that none stays open for a forked process to inherit."""

    def __init__(self) -> None:
        host, path = os.environ.get("GPUWATT_HOST", "").strip(), os.environ.get("GPUWATT_SOCKET", "")
        self._token = os.environ.get("GPUWATT_TOKEN", "").strip()
        if not re.fullmatch("[!-~]*", self._token):
            raise Error("GPUWATT_TOKEN does not hold a token, which is one word of ASCII")
        self._named = bool(host or path)
        if self._named:
            self._addresses = [parse_address(host) if host else Address(socket_path=path)]
        else:
            self._addresses = [Address(socket_path=DEFAULT_SOCKET), Address(host="127.0.0.1", port=DEFAULT_PORT)]

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        attempts = []
        for address in self._addresses:
            with closing(address.connection()) as connection:
                try:
                    connection.connect()
                except ssl.SSLCertVerificationError as error:
                    raise Error(f"the certificate of {address} is not trusted ({error.verify_message}); "
                                "GPUWATT_CA_FILE names the certificates to trust") from error
                except (OSError, UnicodeError) as error:
                    attempts.append(f"{address} ({getattr(error, 'strerror', None) or error})")
                    continue
                try:
                    connection.request(method, f"{address.path_prefix}/api/v1{path}",
                                       None if body is None else json.dumps(body).encode(), self._headers(address))
                    reply = connection.getresponse()
                    return parse_reply(address, reply.status, reply.read(MAX_REPLY_BYTES))
                except (OSError, ValueError, http.client.HTTPException) as error:
                    raise Unreachable(f"no daemon answers at {address} ({type(error).__name__})") from error
        raise Unreachable(f"no daemon answers at {' or '.join(attempts)}")

    def _headers(self, address: Address) -> dict[str, str]:
        # On the socket, whoever can read the default token has its rights already.
        token = self._token or ("" if self._named or address.socket_path else default_token(address.port))
        return {"Authorization": f"Bearer {token}"} if token else {}


def parse_reply(address: Address, status: int, content: bytes) -> Json:
    if status == HTTPStatus.NO_CONTENT:
        return {}
    with suppress(ValueError):
        document = json.loads(content)
        if isinstance(document, dict) and status // 100 == 2:
            return document
        if isinstance(document, dict) and "detail" in document:
            advice = ". Python takes the token from GPUWATT_TOKEN" if status == HTTPStatus.UNAUTHORIZED else ""
            raise Refused(status, (document.get("why") or {}).get("code"), f"{document['detail']}{advice}")
    raise Error(f"what answers at {address} is not gpuwatt's API: it sent status {status}")
