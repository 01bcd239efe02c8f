"""The unit, as the .deb installs it."""
import json
import re

from harness import wait_for

# Stands in for the daemon, to try what the sandbox lets through.
PROBE = r"""#!/bin/sh
try() { if sh -c "$2" >/dev/null 2>&1; then echo "$1"; fi; }
pid=$(cat /opt/pid)
{
  try fdinfo "ls /proc/$pid/fd && cat /proc/$pid/fdinfo/0 && readlink /proc/$pid/exe"
  try dxg 'true <>/dev/dxg'
  try other-device 'true <>/dev/other'
  try write-etc 'touch /etc/probe'
  try write-home 'touch /root/probe'
  try write-sysctl 'echo 1 >/proc/sys/net/ipv4/ip_forward'
  try systemctl 'systemctl daemon-reload'
  try namespace 'unshare --user true'
} >/var/lib/gpuwatt/allowed
"""

# An https server that answers 204 once it has been sent a request.
RECEIVER = r"""cd /etc/gpuwatt
{ until grep -qs POST /opt/received; do sleep 0.1; done; printf 'HTTP/1.1 204 No Content\r\n\r\n'; sleep 600; } |
  openssl s_server -accept 127.0.0.1:8443 -cert box.crt -key box.key >/opt/received
"""


def test_a_member_caps_a_stranger_cannot_and_the_cap_outlasts_a_restart(box, card):
    assert box.unit("ActiveState") == "active"
    assert box.gpu()["power_cap"]["watts"] == 300
    assert card.truth["writes"] == [], "installing must change no cap"

    assert box.put_cap(250, "stranger") == 403
    assert box.attempt("gpuwatt cap 250", "stranger").returncode == 4
    assert box.attempt("cat /var/lib/gpuwatt/token", "stranger").returncode != 0
    assert box.attempt("cat /etc/gpuwatt/gpuwatt.toml", "stranger").returncode != 0
    assert "is valid" in box.sh("gpuwattd --demo --check-config", "stranger")
    assert "300 W" in box.sh("gpuwatt status", "stranger")
    assert box.put_cap(210, "member") == 200
    assert card.cap == 210

    box.sh("systemctl stop gpuwatt")
    assert box.unit("Result") == "success"
    assert card.cap == 210
    assert "systemctl start gpuwatt" in box.attempt("gpuwatt status").stdout
    card.event("rebind")
    box.sh("systemctl start gpuwatt")
    wait_for(lambda: box.gpu()["power_cap"]["in_force"])
    assert card.cap == 210

    # Without the socket, the command falls back on the port and on the token that members may read.
    box.sh("rm /run/gpuwatt/api.sock")
    assert box.attempt("gpuwatt cap 250", "stranger").returncode == 4
    box.sh("gpuwatt cap 220", "member")
    assert card.cap == 220


def test_a_slurm_jobs_cap_ends_with_the_boot(box, card):
    box.sh("SLURM_JOB_ID=7 SLURM_JOB_GPUS=0 SLURM_JOB_COMMENT=power-cap=210 "
           "GPUWATT_SLURM_OPTIONS='--cards 0' /usr/share/gpuwatt/slurm/prolog")
    box.sh("systemctl enable --now /usr/share/gpuwatt/slurm/gpuwatt-slurm-reset.service")
    assert card.cap == 210
    box.power_off()
    card.event("rebind")
    box.boot(card)
    assert card.cap == 300 and json.loads(box.sh("gpuwatt policy --json"))["policies"] == []


def test_caps_are_back_before_jobs_start_and_when_a_card_comes_late(box, card):
    box.sh("gpuwatt cap 210")
    box.write("/etc/systemd/system/slurmd.service", "[Service]\nType=oneshot\n"
              "ExecStart=cp /fake/control/0/truth /run/seen\n[Install]\nWantedBy=multi-user.target\n")
    box.sh("systemctl enable slurmd")
    box.power_off()
    card.event("rebind")
    assert card.cap == 300
    box.boot(card)
    assert json.loads(box.sh("cat /run/seen"))["cap_watts"] == 210

    box.power_off()
    card.event("unbind")
    box.boot(card)
    assert box.unit("ActiveState") == "active"
    card.event("rebind")
    wait_for(lambda: card.cap == 210)


def test_reload_takes_a_good_file_and_fails_on_a_bad_one(box, card):
    pid = box.unit("MainPID")
    box.write("/etc/gpuwatt/gpuwatt.toml", '[policies.quiet]\ntype = "cap"\nwatts = 230\n')
    box.sh("systemctl reload gpuwatt")
    wait_for(lambda: card.cap == 230)
    box.write("/etc/gpuwatt/gpuwatt.toml", 'intervall = "1s"\n')
    assert box.attempt("systemctl reload gpuwatt").returncode != 0
    wait_for(lambda: "intervall" in box.sh("journalctl -u gpuwatt"))
    assert (box.unit("MainPID"), box.gpu()["power_cap"]["source"]) == (pid, "policy:quiet")


def test_the_watchdog_ends_a_frozen_daemon_but_spares_one_with_a_hung_card(box, card):
    box.write("/etc/systemd/system/gpuwatt.service.d/quick.conf", "[Service]\nWatchdogSec=6\n")
    box.sh("systemctl daemon-reload; systemctl restart gpuwatt; gpuwatt cap 210")
    pid = box.unit("MainPID")
    card.event("hang")
    wait_for(lambda: box.gpu()["state"] == "unresponsive")
    hung = int(box.unit("WatchdogTimestampMonotonic"))
    wait_for(lambda: int(box.unit("WatchdogTimestampMonotonic")) > hung + 8_000_000)
    assert box.unit("MainPID") == pid
    wait_for(lambda: box.sh("journalctl -q -u gpuwatt -p warning _COMM=gpuwattd"))

    box.sh("systemctl restart gpuwatt")
    assert box.sh(f"ls /proc/{pid}/task"), "the restart must not have waited for the stuck thread"
    card.event("unhang")
    wait_for(lambda: box.gpu()["power_cap"]["in_force"])

    pid = box.unit("MainPID")
    box.sh(f"kill -STOP {pid}")
    wait_for(lambda: box.unit("MainPID") not in (pid, "0") and box.unit("ActiveState") == "active")
    assert card.cap == 210
    assert box.sh("gpuwatt events --json").count('"daemon_crashed"') == 1


def test_the_sandbox_allows_what_the_daemon_needs_and_little_else(box, card):
    report = box.sh("systemd-analyze security gpuwatt")
    assert float(re.search(r"exposure level for gpuwatt.service: ([\d.]+)", report)[1]) <= 2.5
    assert box.sh("systemd-analyze verify --man=no gpuwatt.service") == ""

    box.sh("systemd-run --unit=job --uid=stranger --service-type=exec sleep 600")
    pid = box.sh("systemctl show job --value -p MainPID")
    card.event(f"process {pid} {1 << 30}")
    process = wait_for(lambda: box.gpu()["processes"])[0]
    assert (process["name"], process["user"]) == ("sleep", "stranger")

    box.write("/opt/pid", pid)
    box.write("/opt/probe", PROBE)
    box.write("/etc/systemd/system/gpuwatt.service.d/probe.conf",
              "[Service]\nType=oneshot\nRestart=no\nExecStart=\nExecStart=sh /opt/probe\n")
    # Harmless devices that anyone may open, and that DevicePolicy=closed does not allow by itself: FUSE and TUN.
    box.sh("mknod /dev/dxg c 10 229; mknod /dev/other c 10 200; true <>/dev/dxg; true <>/dev/other")
    box.sh("systemctl stop gpuwatt; systemctl daemon-reload; systemctl start gpuwatt")
    allowed = set(box.sh("cat /var/lib/gpuwatt/allowed").split())
    if box.sh("stat -fc %T /sys/fs/cgroup") != "cgroup2fs":
        allowed.discard("other-device")  # On cgroup v1 a container's systemd cannot filter devices.
    assert allowed == {"fdinfo", "dxg"}


def test_tls_and_a_notification_over_https_work_inside_the_sandbox(box):
    box.sh("cd /etc/gpuwatt; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 90 "
           "-subj /CN=localhost -addext subjectAltName=DNS:localhost -out box.crt -keyout box.key; "
           "cp box.crt /usr/local/share/ca-certificates; update-ca-certificates")
    box.write("/opt/receive", RECEIVER)
    box.sh("systemd-run --unit=receiver sh /opt/receive")
    box.write("/etc/gpuwatt/gpuwatt.toml", """tls_listen = "127.0.0.1:10443"
        tls_cert = "/etc/gpuwatt/box.crt"
        tls_key = "/etc/gpuwatt/box.key"
        [notify.hook]
        url = "https://localhost:8443/hook"
        """)
    box.sh("systemctl restart gpuwatt")
    assert "300 W" in box.sh("gpuwatt status --host https://localhost:10443")
    wait_for(lambda: "ACCEPT" in box.attempt("cat /opt/received").stdout)
    assert "204" in box.sh("gpuwatt notify --test")
    assert "POST /hook" in box.sh("cat /opt/received")
