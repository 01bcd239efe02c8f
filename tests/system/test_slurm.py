"""Jobs under Debian's slurmctld and slurmd, with the shipped scripts, on the model of the driver."""
import json
import os
import shutil
import signal
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import BIN, ROOT, Daemon, Driver, wait_for
from namespaces import Namespaces

SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=node
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=/mnt/state
SlurmdSpoolDir=/mnt/spool
MailProg=/bin/true
ReturnToService=2
GresTypes=gpu
NodeName=node CPUs=4 Gres=gpu:2
PartitionName=all Nodes=node Default=YES
Prolog=/mnt/slurm/prolog
Epilog=/mnt/slurm/epilog
TaskProlog=/mnt/slurm/task-prolog
"""
# Slurm has two of the three cards, so its GPU 0 is the daemon's GPU 1.
GRES_CONF = "Name=gpu File=/mnt/dri/renderD[129-130]\n"
USER = "nobody"
# It takes CPU time, or it would only hold the card.
JOB = """import os, sys, time
while not os.path.exists(sys.argv[1]):
    sum(range(500_000))
    time.sleep(0.02)
"""


class Lab:
    def __init__(self, node, daemon, cards):
        self.node, self.daemon, self.cards = node, daemon, cards

    def start_slurm(self):
        (self.node.folder / "jobs").mkdir()
        (self.node.folder / "jobs").chmod(0o777)
        (self.node.folder / "jobs/job.py").write_text(JOB)
        shutil.copytree(ROOT / "deploy/slurm", self.node.folder / "slurm")
        (self.node.folder / "bin").mkdir()
        shutil.copy(BIN / "gpuwatt", self.node.folder / "bin")
        (self.node.folder / "dri").mkdir()
        for minor, card in enumerate(self.cards, 128):
            os.mknod(self.node.folder / f"dri/renderD{minor}", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
            (self.node.folder / f"pci/{card.id}/drm/renderD{minor}/dev").mkdir(parents=True)
        self.node.run("sh", "-ec", f"""mount --bind bin /usr/local/bin; mount --bind pci /sys/bus/pci/devices
                                       mkdir /run/gpuwatt; mount --bind {self.daemon.socket_folder} /run/gpuwatt""")
        self.node.start("slurmctld", "-D")
        self.node.start("slurmd", "-D")
        wait_for(lambda: self.node_state() == "idle", timeout=120, every=0.2)

    def node_state(self):
        return self.node.attempt("sinfo", "--noheader", "--format=%T").stdout.strip()

    def submit(self, comment, gpus=1, user=USER):
        """Returns the id of a job that now runs, until `finish`."""
        job = self.node.run("sbatch", "--parsable", f"--gres=gpu:{gpus}", f"--comment={comment}", "--chdir=/mnt/jobs",
                            "--wrap=exec python3 job.py $SLURM_JOB_ID", user=user)
        wait_for(lambda: self.pid(job), timeout=120, every=0.2)
        return job

    def pid(self, job):
        return next((pid for pid in self.node.processes("python3")
                     if Path(f"/proc/{pid}/cmdline").read_text() == f"python3\0job.py\0{job}\0"), None)

    def finish(self, job):
        (self.node.folder / "jobs" / job).write_text("")

    def wait_until_ended(self, job):
        """Its epilog has run by then."""
        wait_for(lambda: job not in self.node.run("squeue", "-h", "--format=%i").split(), timeout=120, every=0.2)
        assert self.node_state() in ("idle", "mixed")

    def output(self, job):
        return (self.node.folder / f"jobs/slurm-{job}.out").read_text()

    def configure(self, text):
        self.node.run("sh", "-c", 'echo "$1" >/etc/gpuwatt/slurm.conf', "sh", text)

    def caps(self):
        return [card.cap for card in self.cards]


@pytest.fixture(scope="module")
def running_lab(tmp_path_factory):
    assert shutil.which("slurmd") and shutil.which("slurmctld"), "apt install slurmd slurmctld slurm-client iproute2"
    folder = tmp_path_factory.mktemp("slurm")
    with ExitStack() as stack:
        driver = Driver(folder / "sys", ["r9700"] * 3)
        stack.callback(driver.stop)
        daemon = Daemon(folder / "daemon", driver.root, price_per_kwh=0.5, currency="EUR", interval="250ms")
        stack.callback(daemon.close)
        node = Namespaces(folder / "node", {"slurm/slurm.conf": SLURM_CONF, "slurm/gres.conf": GRES_CONF,
                                            "gpuwatt/slurm.conf": ""})
        stack.callback(node.close)
        lab = Lab(node, daemon.start(), driver.cards)
        lab.start_slurm()
        yield lab


@pytest.fixture
def lab(running_lab):
    """After each test, Slurm ends what still runs. That must leave no cap behind, and the node in service."""
    yield running_lab
    running_lab.configure("")
    running_lab.node.run("scancel", "--partition=all")
    wait_for(lambda: not running_lab.node.run("squeue", "--noheader"), timeout=120, every=0.2)
    assert running_lab.node_state() == "idle"
    assert running_lab.daemon.get("/policies")["policies"] == [] and running_lab.caps() == [300, 300, 300]


@pytest.mark.parametrize("ending", ["exit", "scancel", "kill -9"])
def test_a_job_is_capped_charged_and_released(lab, ending):
    job = lab.submit("power-cap=210")
    card, pid = lab.cards[1], lab.pid(job)
    assert lab.caps() == [300, 210, 300]
    assert f"job {job}: GPU 1 (AMD Radeon AI PRO R9700) gets a cap of 210 W\n" in lab.output(job)

    card.set("load", 100)
    card.event(f"process {pid} {8 << 30}")
    start = card.truth["energy_joules"]
    wait_for(lambda: card.truth["energy_joules"] > start + 2100, every=0.2)
    {"exit": lambda: lab.finish(job), "scancel": lambda: lab.node.run("scancel", job, user=USER),
     "kill -9": lambda: os.kill(pid, signal.SIGKILL)}[ending]()
    card.event(f"exit {pid}")
    used_kwh = (card.truth["energy_joules"] - start) / 3.6e6
    card.set("load", 0)
    lab.wait_until_ended(job)
    assert lab.caps() == [300, 300, 300]

    def charged():
        said = lab.node.run("gpuwatt", "energy", "--group", "job", "--name", f"slurm:{job}", "--json", user=USER)
        # The daemon looks for processes once a second, and the job ran for ten.
        return [group for group in json.loads(said)["groups"]
                if group["name"] == f"slurm:{job}" and group["kwh"] == pytest.approx(used_kwh, rel=0.2)]

    [group] = wait_for(charged, timeout=90, every=1)
    print(f"charged {group['kwh'] * 3.6e6:.0f} J of {used_kwh * 3.6e6:.0f} J")
    assert group["cost"] == pytest.approx(group["kwh"] * 0.5, abs=1e-4)


@pytest.mark.parametrize("ending", ["requeuehold {}", "update JobId={} TimeLimit=1 EndTime=now+2"])
def test_a_job_that_slurm_itself_ends_is_released(lab, ending):
    job = lab.submit("power-cap=210")
    assert lab.caps() == [300, 210, 300]
    lab.node.run("scontrol", *ending.format(job).split())
    wait_for(lambda: lab.caps() == [300, 300, 300], timeout=120, every=0.2)


def test_jobs_side_by_side_keep_their_own_caps(lab):
    first, second = lab.submit("power-cap=210"), lab.submit("run 7; Power_Cap = 240 W")
    assert lab.caps() == [300, 210, 240]
    lab.finish(first)
    lab.wait_until_ended(first)
    assert lab.caps() == [300, 300, 240] and lab.pid(second)


def test_srun_is_capped_too(lab):
    shown = lab.node.run("srun", "--gres=gpu:2", "--comment=power-cap=220", "gpuwatt", "status", "--json", user=USER)
    assert [gpu["power_cap"]["watts"] for gpu in json.loads(shown)["gpus"]] == [300, 220, 220]


def test_a_cap_outlives_the_daemon_and_slurmd(lab):
    job = lab.submit("power-cap=210")
    lab.daemon.kill()
    lab.cards[1].event("reset")
    lab.daemon.start()
    wait_for(lambda: lab.caps() == [300, 210, 300])
    [slurmd] = lab.node.processes("slurmd")
    os.kill(slurmd, signal.SIGKILL)
    wait_for(lambda: not lab.node.processes("slurmd"))
    lab.node.start("slurmd", "-D")
    lab.finish(job)
    lab.wait_until_ended(job)


def test_jobs_start_and_end_while_the_daemon_is_down(lab):
    capped = lab.submit("power-cap=210")
    lab.daemon.kill()
    uncapped = lab.submit("power-cap=210")
    assert "gets a cap" not in lab.output(uncapped) and f"job {uncapped}: " in lab.output(uncapped)
    for job in (capped, uncapped):
        lab.finish(job)
        lab.wait_until_ended(job)
    lab.daemon.start()
    wait_for(lambda: lab.caps() == [300, 300, 300] and not lab.node.processes("gpuwatt"))


def test_the_administrators_limits_hold(lab):
    lab.configure(f'GPUWATT_SLURM_OPTIONS="--min-watts 230 --users {USER}"')
    allowed, other = lab.submit("power-cap=210"), lab.submit("power-cap=250", user="daemon")
    assert lab.caps() == [300, 230, 300]
    assert "the lowest that is allowed" in lab.output(allowed) and "not among the --users" in lab.output(other)


def test_a_comment_stays_text(lab):
    job = lab.submit("power-cap=$(touch /mnt/ran) `touch /mnt/ran`; touch /mnt/ran\nexport INJECTED=1")
    assert "write power-cap=210" in lab.output(job) and lab.caps() == [300, 300, 300]
    assert not (lab.node.folder / "ran").exists()
    assert "\0INJECTED=" not in Path(f"/proc/{lab.pid(job)}/environ").read_text()


@pytest.mark.parametrize("configuration", ["exit 1", "if (", "PATH=/nowhere", "GPUWATT_SLURM_OPTIONS=--no-such-flag"])
def test_a_broken_installation_drains_no_node(lab, configuration):
    lab.configure(configuration)
    job = lab.submit("power-cap=210")
    lab.finish(job)
    lab.wait_until_ended(job)


def test_a_daemon_that_never_answers_drains_no_node(lab):
    lab.daemon.process.send_signal(signal.SIGSTOP)
    try:
        job = lab.submit("power-cap=210")
        lab.finish(job)
        lab.wait_until_ended(job)
    finally:
        lab.daemon.process.send_signal(signal.SIGCONT)
