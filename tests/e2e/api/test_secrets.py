"""A secret in the configuration is never logged or served, and an open file is reported."""
import subprocess

import pytest

from harness import BIN, wait_for
from harness.receivers import table

TOKEN = "tk_AgQdq7mVBoFD37zQVN29RhuMzNIz2"
TARGET = '[notify.phone]\nurl = "http://127.0.0.1:1/"\n'
MISPLACED = [
    *(f'{key} = "{TOKEN}"' for key in ("token_file", "token", "tls_key", "tls_cert", "read_access", "tokens", "listen",
                                       "notify", "interval", "log_level", "time_zone", "collectors", "price_per_kwh")),
    f"token = {TOKEN}", f"token_file = {TOKEN}", TOKEN, f'token_file = "{TOKEN}', f'token_file = ["{TOKEN}"]',
    f'[tokens]\nci = "{TOKEN}"', f'[tokens.ci]\nfile = "{TOKEN}"\nrole = "read"',
    f'[tokens.ci]\nfile = "/a"\nrole = "{TOKEN}"', f'[tokens.ci]\ntoken = "{TOKEN}"',
    f'[tokens.ci]\nfile = ["{TOKEN}"]\nrole = "read"',
    *(f'{TARGET}{key} = "{TOKEN}"' for key in ("token_file", "token", "ca_file", "format", "events")),
    f'{TARGET}format = "https://ntfy.example/{TOKEN}"', f'{TARGET}token_file = "Bearer {TOKEN}"',
    f'{TARGET}token_file = "https://ntfy.example/{TOKEN}"', f'{TARGET}token_file = {{ value = "{TOKEN}" }}',
    f'[notify]\nurl = "https://ntfy.example/{TOKEN}"', f'[policies.a]\ntype = "{TOKEN}"']


def shown_by(daemon):
    return (daemon.log + "".join(daemon.request("GET", path).text for path in ("/healthz", "/daemon"))
            + daemon.request("GET", "/events?limit=1000").text).lower()


def test_a_token_under_the_wrong_key_is_refused_by_its_line_alone(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    for config in MISPLACED:
        event = daemon.reload(config)
        assert event["type"] == "config_rejected" and ", line " in event["message"], config
        assert TOKEN[3:12].lower() not in shown_by(daemon), config


def test_a_token_in_place_of_its_file_is_no_token_at_a_start(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon(config=f'token_file = "{TOKEN}"\n')
    assert sorted(daemon.problems()) == ["config_rejected", "token_missing"] and TOKEN.lower() not in shown_by(daemon)
    daemon.put("/gpus/0/power-cap", {"watts": 210}, headers={"Authorization": f"Bearer {TOKEN}"}).expect(401)


@pytest.mark.parametrize("closing", ["file", "folder", "no secret"])
def test_a_configuration_that_others_can_read_is_a_problem_while_it_holds_a_secret(sysfs, make_daemon, make_receiver,
                                                                                   closing):
    sysfs.add()
    daemon = make_daemon(env={"WATCHDOG_USEC": "1000000"})
    file = daemon.config_file = daemon.flags["config"] = daemon.socket_folder / "gpuwatt.toml"
    file.write_text(table("phone", make_receiver()))
    file.chmod(0o644)
    checked = subprocess.run([BIN / "gpuwattd", "--check-config", "--config", file], capture_output=True, text=True)
    assert checked.returncode == 0 and f"chmod 600 {file}" in checked.stderr
    assert daemon.start().problems() == ["config_open"] and daemon.log.count("chmod 600") == 1
    assert str(file) not in daemon.request("GET", "/healthz", headers={"X-Forwarded-For": "192.0.2.7"}).text
    {"file": lambda: file.chmod(0o640), "folder": lambda: file.parent.chmod(0o750),
     "no secret": lambda: daemon.reload("")}[closing]()
    wait_for(lambda: daemon.problems() == [])
