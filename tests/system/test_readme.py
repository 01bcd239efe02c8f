"""Follows the README and two guides from a git clone of HEAD, as a user with sudo on a system with no compiler."""
import re
from pathlib import Path

from harness import ROOT, manual, wait_for
from machine import run

CLONE = "/home/user/gpuwatt"
PHONE = r"""cat >/opt/phone <<'END'
timeout 1 cat >>/tmp/phone
printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n'
END
systemd-run systemd-socket-activate --listen 127.0.0.1:8080 --accept --inetd sh /opt/phone"""


def trust_what_the_host_trusts(machine):
    """Behind a proxy that signs its own certificates, npm needs the host's authorities."""
    for certificate in Path("/usr/local/share/ca-certificates").glob("*.crt"):
        machine.copy_in(certificate, "/usr/local/share/ca-certificates")
    machine.run_unbooted("update-ca-certificates")
    return "--setenv=NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt"


def test_a_new_user_builds_runs_and_sets_a_cap(machine, card):
    run("git", "-c", "safe.directory=*", "clone", "--no-local", str(ROOT), f"{machine.root}{CLONE}")
    readme = Path(f"{machine.root}{CLONE}/README.md").read_text()
    assert "scripts/build" in readme and "scripts/run" in readme
    machine.write("/etc/sudoers.d/user", "user ALL=(ALL) NOPASSWD: ALL\n")
    machine.run_unbooted("useradd -s /bin/bash user; chown -R user: /home/user; test -z \"$(command -v c++ cc)\"")
    online = [trust_what_the_host_trusts(machine), "--user=user", f"--chdir={CLONE}"]
    print(machine.run_unbooted("scripts/build", *online, timeout=3600)[-2000:])

    # From here on the network is the machine's own, so the default port is free and is nobody else's.
    machine.boot()
    machine.sh(f"systemd-run --unit=run --uid=user --working-directory={CLONE} "
               f"-p StandardOutput=file:/tmp/run.log -p StandardError=inherit {CLONE}/scripts/run")
    curl = wait_for(lambda: re.search(r"(sudo )?curl .*PUT.*", machine.attempt("cat /tmp/run.log").stdout),
                    timeout=300)[0]
    wait_for(lambda: machine.attempt("curl -fs localhost:10210/api/v1/gpus/0").returncode == 0)
    watts = re.search(r'"watts": ?(\d+)', curl)[1]
    machine.sh(f"cd {CLONE}; {curl}", "user")
    assert re.search(rf"{watts} W .* manual", machine.sh(f"{CLONE}/build/bin/gpuwatt status", "user"))
    assert "<html" in machine.sh("curl -fs --compressed localhost:10210/").lower()

    machine.power_off()
    card.set("load", 100)
    machine.boot(card)
    machine.sh(PHONE)

    def follow(commands):
        for command in commands:
            print(machine.sh(f"cd {CLONE}\n" + command.replace("https://ntfy.sh", "http://127.0.0.1:8080"), "user"))
            yield card.cap

    assert 210 in list(follow(manual.commands("getting-started.md")))
    assert "POST" in machine.sh("cat /tmp/phone") and "eco" in machine.sh("gpuwatt policy")
    backup = manual.commands("guides/backup.md")
    list(follow(["sudo gpuwatt cap 230", *backup[:3], "sudo gpuwatt cap 280", *backup[3:]]))
    wait_for(lambda: card.cap == 230)
