"""What every way of installing must give."""
import json

from harness import wait_for
from harness.storage import without_additions

FILES = ["share/man/man1/gpuwatt.1.gz", "share/man/man8/gpuwattd.8.gz", "share/bash-completion/completions/gpuwatt",
         "share/zsh/*/_gpuwatt", "share/fish/vendor_completions.d/gpuwatt.fish", "share/doc/gpuwatt/docs/install.md",
         "lib/sysusers.d/gpuwatt.conf"]


def check_fresh_install(machine, card, prefix):
    assert (machine.unit("ActiveState"), machine.unit("UnitFileState")) == ("active", "enabled")
    assert card.truth["writes"] == []
    machine.sh(f"getent group gpuwatt; cd {prefix}; ls {' '.join(FILES)} /etc/gpuwatt/gpuwatt.toml")
    assert machine.sh("stat -c %a /etc/gpuwatt/gpuwatt.toml") == "600"
    machine.sh(f"cd {prefix}/share/gpuwatt/slurm; test -x prolog; test -x epilog; test -x task-prolog")
    for kind in ("json", "yml"):
        assert machine.sh(f"find {prefix}/share/gpuwatt/grafana -name '*.{kind}'")
    smi = f"{prefix}/lib/gpuwatt/shims/nvidia-smi -i 0 --query-gpu=power.limit --format=csv,noheader,nounits"
    assert float(machine.sh(smi)) == 300
    assert machine.attempt("command -v nvidia-smi").returncode != 0


def check_upgrade(machine, card, upgrade):
    """Runs the shell command `upgrade` over a daemon that has a cap, a policy, history and an edited configuration."""
    machine.sh("gpuwatt cap 210; gpuwatt policy set roomy --cap 290; echo '# mine' >>/etc/gpuwatt/gpuwatt.toml")
    machine.sh("chmod 644 /etc/gpuwatt/gpuwatt.toml")
    before = machine.sh("cat /var/lib/gpuwatt/token /etc/gpuwatt/gpuwatt.toml")
    events = json.loads(machine.sh("gpuwatt events --json"))["events"]
    pid, writes = machine.unit("MainPID"), card.truth["writes"]

    machine.sh(upgrade)
    assert machine.unit("MainPID") not in (pid, "0")
    wait_for(lambda: machine.gpu()["power_cap"]["in_force"])
    assert (card.cap, card.truth["writes"]) == (210, writes)
    assert machine.sh("cat /var/lib/gpuwatt/token /etc/gpuwatt/gpuwatt.toml") == before
    assert machine.sh("stat -c %a /etc/gpuwatt/gpuwatt.toml") in ("600", "640")
    assert "daemon_crashed" not in machine.sh("gpuwatt events --json")
    assert "roomy" in machine.sh("gpuwatt policy")
    kept = json.loads(machine.sh("gpuwatt events --json"))["events"]
    assert events and without_additions(kept[:len(events)], events) == events, kept
