"""Notifications, against receivers that the tests run."""
import json
import os
import subprocess
import threading

import pytest

from harness import BIN, wait_for
from harness.receivers import SECRET, fail_job, heat, table


def test_overheating_has_hysteresis_and_fails_the_check(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    heat(daemon, card, 104)
    assert daemon.cli("status", "--check").returncode == 0
    for celsius in (113, 103, 106, 101):
        heat(daemon, card, celsius)
    check = daemon.cli("status", "--check")
    assert check.returncode == 1 and "is overheating: its junction sensor reads 101 °C" in check.stdout
    heat(daemon, card, 99)
    assert [event["message"] for event in daemon.events("overheating", "cooled")] == [
        "is overheating: its junction sensor reads 113 °C, and 110 °C is critical",
        "has cooled: its junction sensor reads 99 °C, and 110 °C is critical"]
    assert daemon.problems() == []


def test_each_format_stands_alone_and_keeps_names_as_text(sysfs, start_daemon, make_receiver, tmp_path):
    sysfs.add()
    receivers = {name: make_receiver().start() for name in ("json", "ntfy", "slack", "discord")}
    (tmp_path / "token").write_text("tk_123456\r\n")
    daemon = start_daemon(config="".join(table(name, receiver, format=name.upper(), token_file=str(tmp_path / "token"))
                                         for name, receiver in receivers.items()))
    daemon.set_cap(210).expect(200)  # Nobody is woken for this.
    fail_job(daemon, "<!channel> @everyone [a](b)")
    wait_for(lambda: all(receiver.received for receiver in receivers.values()))
    (_, plain), (headers, ntfy), (_, slack), (_, discord) = (receiver.received[0] for receiver in receivers.values())

    assert json.loads(plain) == daemon.events("job_failed")[0]
    assert ntfy.startswith(f"{daemon.get('/daemon')['hostname']}, GPU 0 ({daemon.gpu()['name']}): "
                           "job 1 (<!channel> @everyone [a](b)) failed with exit status 3 after ")
    assert ntfy.endswith("Look at the job's output.")
    assert (headers["Priority"], headers["Authorization"]) == ("high", "Bearer tk_123456")
    assert "&lt;!channel&gt;" in json.loads(slack)["text"] and json.loads(slack)["mrkdwn"] is False
    assert r"\@everyone \[a\](b)" in json.loads(discord)["content"]
    assert json.loads(discord)["allowed_mentions"] == {"parse": []}
    assert "everyone" not in daemon.request("GET", "/events", headers={"X-Forwarded-For": "192.0.2.1"}).text


def test_messages_arrive_and_caps_hold_while_receivers_refuse_hang_and_throttle(sysfs, start_daemon, make_receiver):
    card = sysfs.add()
    refusing, hanging, throttling = make_receiver(), make_receiver().start(), make_receiver().start()
    hanging.script, throttling.script = ["hang"], [429]
    daemon = start_daemon(config=table("refusing", refusing) + table("hanging", hanging) + table("slow", throttling))
    daemon.set_cap(210).expect(200)
    heat(daemon, card, 113)
    heat(daemon, card, 60)
    wait_for(lambda: hanging.attempts)
    card.cap = 300
    wait_for(lambda: card.cap == 210)
    assert not hanging.received

    wait_for(lambda: daemon.problems() == ["notify_failing"])
    assert SECRET not in daemon.request("GET", "/healthz").text
    refusing.start()
    for receiver in (refusing, hanging, throttling):
        wait_for(lambda: receiver.types() == ["overheating", "cooled"], timeout=60)
    assert throttling.attempts[1] - throttling.attempts[0] >= 2.99
    assert daemon.problems() == [] and SECRET not in daemon.log


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_message_outlives_a_restart_and_is_sent_once(sysfs, start_daemon, make_receiver, end):
    sysfs.add()
    receiver = make_receiver().start()
    receiver.script = ["hang"]
    daemon = start_daemon(config=table("phone", receiver))
    fail_job(daemon, "train.py")
    waiting = daemon.state_dir / "notify-phone.json"
    wait_for(lambda: receiver.attempts and waiting.exists())
    getattr(daemon, end)()
    daemon.start()
    wait_for(lambda: not waiting.exists())
    assert receiver.types().count("job_failed") == 1


def test_the_test_message_says_what_came_back_over_https(sysfs, start_daemon, make_receiver, certify, tmp_path):
    sysfs.add()
    certificate = certify()
    secure, revoked = make_receiver().start(certificate), make_receiver().start()
    revoked.status = 404
    (tmp_path / "token").write_text("tk_123456")
    daemon = start_daemon()
    assert "no [notify.NAME] table" in daemon.cli("notify", "--test").stderr

    daemon.reload(table("good", secure, ca_file=str(certificate)) + table("untrusted", secure)
                  + table("revoked", revoked, token_file=str(tmp_path / "token")))
    result = daemon.cli("notify", "--test")
    good, refused, untrusted = result.stdout.splitlines()
    assert result.returncode == 1 and secure.types() == ["test"]
    assert good.startswith("good: delivered (HTTP 200")
    assert refused == "revoked: NOT delivered (HTTP 404: you sent /.../... with Bearer ...)"
    assert untrusted.startswith("untrusted: NOT delivered") and "certificate" in untrusted
    assert daemon.cli("notify", "--test", "Good").returncode == 0


def test_a_named_authority_replaces_the_systems(sysfs, start_daemon, make_receiver, certify, tmp_path):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("standing in for the system's authorities needs a mount namespace")
    sysfs.add()
    public, private, system = certify("public"), certify("private"), tmp_path / "certs"
    system.mkdir()
    for name in ("public.pem", "ca-certificates.crt"):
        (system / name).write_text(public.read_text())
    subprocess.run(["openssl", "rehash", system], check=True, capture_output=True)
    trusting = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/ssl/certs && exec "$@"', str(system)]
    receiver = make_receiver().start(public)
    daemon = start_daemon(wrapper=trusting, tls_listen="127.0.0.1:0", tls_cert=public, tls_key=tmp_path / "public.key",
                          config=table("system", receiver) + table("named", receiver, ca_file=str(private)))
    results = daemon.post("/notify/test").expect(200)["results"]
    assert {result["name"]: result["delivered"] for result in results} == {"named": False, "system": True}

    status = [*trusting, BIN / "gpuwatt", "status", "--host", f"https://localhost:{daemon.tls_port}"]
    assert subprocess.run(status, capture_output=True).returncode == 0
    assert b"not trusted" in subprocess.run([*status, "--ca-file", private], capture_output=True).stderr


@pytest.mark.parametrize("lines, complaint", [
    (f'url = "ntfy.example/{SECRET}"', "starts with https://"),
    (f"url = https://ntfy.example/{SECRET}", "line 2"),
    (f'url = "https://ntfy.example/{SECRET}', "line 2"),
    (f'url = ["https://ntfy.example/{SECRET}"]', "one address"),
    ('url = "http://127.0.0.1:1"\nevents = ["overheatin"]', "did you mean 'overheating'"),
    ('url = "http://127.0.0.1:1"\nformat = "teams"', "unknown format 'teams'"),
    ('url = "http://127.0.0.1:1"\ntoken_file = "/no/such"', "/no/such")])
def test_a_bad_target_is_refused_by_its_cause_without_its_secret(make_daemon, lines, complaint):
    command = make_daemon(config=f"[notify.phone]\n{lines}\n").command
    result = subprocess.run([*command, "--check-config"], capture_output=True, text=True)
    assert result.returncode == 2 and complaint in result.stderr and SECRET not in result.stderr


def test_following_can_start_from_now(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    with subprocess.Popen(daemon.cli_command("events", "--follow", "--from", "now", "--json"),
                          stdout=subprocess.PIPE) as follower:
        lines = []
        threading.Thread(target=lambda: lines.append(follower.stdout.readline()), daemon=True).start()
        try:
            wait_for(lambda: daemon.set_cap(250) and lines, every=0.3)
        finally:
            follower.kill()
    assert json.loads(lines[0])["new_watts"] == 250
