"""Who used the energy: by API, command, CSV, SQL and Prometheus."""
import csv
import json
import re
import subprocess
import sys

import pytest

from harness import wait_for
from harness.holders import BIN_USER, DAEMON, GIB, NOBODY, Holders, groups
from harness.storage import assert_energy_adds_up, sql

POD = "0c5e6f1a-92b4-4d1e-8a77-3f2b9c4d5e6f"
CONTAINER = "0123456789ab" + "c" * 52
SLURM = "/system.slice/slurmstepd.scope/job_4242/step_0/user/task_0"
REMOTE = {"X-Forwarded-For": "192.0.2.1"}  # Makes the request a guest's.


@pytest.fixture
def holders(sysfs, tmp_path):
    for _ in range(2):
        sysfs.add().set_load(100, 200)
    return Holders(tmp_path / "proc", sysfs)


def scrape(daemon, name, **options):
    lines = daemon.request("GET", "/metrics", **options).text.splitlines()
    return [line for line in lines if line.startswith(f"gpuwatt_{name}{{")]


def test_a_job_is_named_by_its_cgroup_or_its_slurm_parent(holders, sysfs, start_daemon, tmp_path):
    sysfs.cards[1].set_load(0, 15)
    (tmp_path / f"pods/vision_train-0_{POD}").mkdir(parents=True)
    holders.describe(90, 0, ["slurmstepd: [77.batch]"])
    holders.describe(91, NOBODY, ["slurmstepd: [78.batch]"])
    holders.describe(92, NOBODY, ["bash"], parent=90)
    origins = [
        {"cgroup": SLURM},
        {"cgroup": f"/../../kubepods-burstable-pod{POD.replace('-', '_')}.slice/cri-containerd-{CONTAINER}.scope"},
        {"cgroup": f"/system.slice/docker-{CONTAINER}.scope"},
        {"cgroup": "/system.slice/ollama.service"},
        {"cgroup": "/system.slice/slurmd.service", "parent": 92},
        {"cgroup": "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0", "parent": 92},
        {"parent": 91},  # A user cannot pass for Slurm.
    ]
    for pid, origin in enumerate(origins, 100):
        holders.describe(pid, NOBODY, ["python3", "-u", "/home/x/train.py", "--key=secret"], **origin)
        holders.hold(pid)
    daemon = start_daemon(proc_root=holders.root, pod_log_dir=tmp_path / "pods")
    jobs = wait_for(lambda: len(found := groups(daemon, "job")) == 7 and found)
    assert set(jobs) == {"slurm:4242", "pod:vision/train-0", "container:0123456789ab", "unit:ollama.service",
                         "slurm:77", "none", "idle"}
    assert [name for name, job in jobs.items() if not job["estimated"]] == ["idle"]
    # The jobs shared a card, but their one user and their one program had it alone.
    for group, name in (("user", "nobody"), ("program", "train.py")):
        assert {key: each["estimated"] for key, each in groups(daemon, group).items()} == {name: False, "idle": False}
    assert set(groups(daemon, "job", "&name=slurm:*&gpu=0")) == {"slurm:4242", "slurm:77", "other"}
    for typed in ("4242", "SLURM:4242"):
        assert set(groups(daemon, "job", f"&name={typed}")) == {"slurm:4242", "other"}
    assert [each["kind"] for each in groups(daemon, "job", "&limit=2").values()] == [
        "named", "named", "none", "other", "idle"]
    wait_for(lambda: any('job_name="pod:vision/train-0",namespace="vision",pod="train-0"' in line
                         for line in scrape(daemon, "job_energy_joules_total", unix=True)))


def test_a_range_that_holds_one_of_two_successive_users_is_exactly_theirs(holders, start_daemon):
    holders.describe(100, DAEMON, ["one"])
    holders.describe(101, NOBODY, ["two"])
    holders.hold(100)
    daemon = start_daemon(proc_root=holders.root)
    wait_for(lambda: "daemon" in groups(daemon, "user"))
    holders.release(100)
    holders.hold(101)
    wait_for(lambda: [each["pid"] for each in daemon.gpu()["processes"]] == [101])
    wait_for(lambda: "nobody" in groups(daemon, "user"))
    since = f"&gpu=0&from={daemon.gpu()['sample']['time']}&to=2100-01-01&by=month"
    users = wait_for(lambda: (found := groups(daemon, "user", since)) and "daemon" not in found and found, timeout=5)
    assert [(name, user["estimated"]) for name, user in users.items()] == [("nobody", False)]


def test_a_compositor_pays_for_its_engine_time_and_not_for_half_the_training(holders, sysfs, start_daemon):
    holders.describe(100, NOBODY, ["python3", "train.py"])
    holders.describe(101, DAEMON, ["sway"])
    holders.hold(100, vram_bytes=GIB)
    holders.draw(101, sysfs.cards[0].id, vram_bytes=GIB)
    daemon = start_daemon(proc_root=holders.root)
    found = wait_for(lambda: "sway" in (programs := groups(daemon, "program", "&gpu=0")) and programs)
    assert found["sway"]["kwh"] < 0.01 * found["train.py"]["kwh"]
    assert found["sway"]["estimated"] and found["train.py"]["estimated"]


def test_a_crowd_of_users_and_jobs_makes_a_bounded_number_of_series(holders, start_daemon):
    for pid in range(100, 400):
        holders.describe(pid, 70_000 + pid, ["train"], f"/system.slice/slurmstepd.scope/job_{pid}")
        holders.hold(pid)
    daemon = start_daemon(proc_root=holders.root, interval="500ms")
    wait_for(lambda: len(groups(daemon, "user", "&gpu=0")) >= 300)
    page = wait_for(lambda: 'job_name="other"' in (text := daemon.request("GET", "/metrics").text) and text)

    def joules(name):
        return [float(value) for value in re.findall(rf'^gpuwatt_{name}{{gpu="0000:03:00.0".* (\S+)$', page, re.M)]

    assert len(joules("user_energy_joules_total")) <= 257 and len(joules("job_energy_joules_total")) <= 257
    # The card's own counter may be one sample behind.
    assert sum(joules("user_energy_joules_total")) == pytest.approx(joules("energy_joules_total")[0], abs=250)


def test_names_are_private_and_stay_text(holders, start_daemon):
    program = '=cmd|"x",\x1b[2J.py'
    holders.describe(100, NOBODY, ["python3", program], SLURM)
    holders.describe(101, DAEMON, ["idle"])
    holders.hold(100)
    holders.hold(101, gpu=1)
    daemon = start_daemon(proc_root=holders.root, price_per_kwh=1000, currency="EUR")
    wait_for(lambda: len(groups(daemon, "user")) == 2 and len(scrape(daemon, "user_energy_cost_total", unix=True)) == 2)
    assert groups(daemon, "program")["idle"]["kind"] == "named"

    paths = [f"/energy?group={group}&periods=true&format={form}" for group in ("user", "program", "job")
             for form in ("json", "csv")]
    for path in ("/metrics", *paths):
        text = daemon.request("GET", path, headers=REMOTE).text
        assert not any(name in text for name in ("nobody", "cmd", "slurm:", '"daemon"')), path
    assert [each["name"] for each in daemon.get("/energy?group=job", headers=REMOTE)["groups"]] == [None, "none"]
    counters = scrape(daemon, "user_energy_joules_total", headers=REMOTE)
    assert len(counters) == 2 and all('user="(private)"' in line for line in counters)
    daemon.request("GET", "/energy?group=user&name=nobody", headers=REMOTE).expect(401)

    rows = list(csv.DictReader(daemon.cli("energy", "--group", "program", "--csv").stdout.splitlines()))
    assert {row["name"] for row in rows} == {"'" + program.replace("\x1b", "?"), "idle"}
    assert all(float(row["cost"]) == pytest.approx(1000 * float(row["kwh"]), abs=1e-5) for row in rows)
    table = daemon.cli("energy", "--group", "job").stdout
    assert all(word in table for word in ("JOB", "slurm:4242", "(none)", "Total", "EUR")), table
    by_day = json.loads(daemon.cli("energy", "--group", "user", "--by", "day", "--json").stdout)["groups"][0]
    assert sum(period["kwh"] for period in by_day["periods"]) == pytest.approx(by_day["kwh"], abs=1e-8)
    assert len(daemon.cli("energy", "--csv", "--gpu", "1").stdout.splitlines()) == 1 + 7
    for query in ("group=team", "name=x", "group=user&limit=0", "group=user&periods=often"):
        daemon.request("GET", f"/energy?{query}", unix=True).expect(400)


def test_a_holder_that_cannot_be_described_is_unknown(holders, sysfs, start_daemon):
    sysfs.cards[1].set_load(0, 15)
    holders.hold(100)
    daemon = start_daemon(proc_root=holders.root)
    for group in ("user", "program", "job"):
        wait_for(lambda: set(groups(daemon, group)) == {"unknown", "idle"})


def test_a_run_has_the_energy_of_its_own_processes(holders, start_daemon):
    daemon = start_daemon(proc_root="/proc")
    job = "import os, sys; print(os.getpid(), flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", job], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bystander, \
            subprocess.Popen(daemon.cli_command("run", "--name", "epoch", "--", sys.executable, "-c", job),
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        holders.hold(int(run.stdout.readline()), gpu=0)
        holders.hold(int(bystander.stdout.readline()), gpu=1)
        wait_for(lambda: "run:1/epoch" in groups(daemon, "job", "&gpu=0") and "none" in groups(daemon, "job", "&gpu=1"))
        assert "run:1/epoch" not in groups(daemon, "job", "&gpu=1")
        run.communicate()


def test_a_policy_follows_a_user(holders, sysfs, start_daemon):
    holders.describe(100, NOBODY, ["train"])
    holders.describe(101, DAEMON, ["train"])
    holders.hold(100, gpu=0)
    holders.hold(101, gpu=1)
    daemon = start_daemon(proc_root=holders.root)
    daemon.put("/policies/guests", {"type": "cap", "watts": 220, "when": {"user": "nob*"}}).expect(200)
    wait_for(lambda: [card.cap for card in sysfs.cards] == [220, 300])
    holders.release(100)
    wait_for(lambda: sysfs.cards[0].cap == 300)


@pytest.mark.slow
def test_two_users_on_two_cards_are_within_two_percent_across_a_restart(start_driver, start_daemon, tmp_path):
    """The truth is the model's. No daemon measures while it restarts, so the cards rest then."""
    driver = start_driver("r9700", "rx7900xtx")
    holders = Holders(tmp_path / "proc")
    users = {"nobody": (NOBODY, driver.cards[0], 100), "bin": (BIN_USER, driver.cards[1], 60)}
    for pid, (uid, card, _) in enumerate(users.values(), 100):
        holders.describe(pid, uid, ["python3", "train.py"])
        card.event(f"process {pid} {8 * GIB}")

    daemon = start_daemon(driver.root, proc_root=holders.root)
    truth = dict.fromkeys(users, 0)
    for last in (False, True):
        before = {name: card.truth["energy_joules"] for name, (_, card, _) in users.items()}
        for _, card, load in users.values():
            card.set("load", load)
        wait_for(lambda: driver.cards[0].truth["energy_joules"] > before["nobody"] + 3000, timeout=60, every=0.2)
        for _, card, _ in users.values():
            card.set("load", 0)
        wait_for(lambda: all(daemon.gpu(gpu)["sample"]["power_watts"] < 40 for gpu in (0, 1)))
        for name, (_, card, _) in users.items():
            truth[name] += card.truth["energy_joules"] - before[name]
        if not last:
            daemon.restart()

    found = groups(daemon, "user")
    print({name: round(found[name]["kwh"] * 3.6e6 / joules, 4) for name, joules in truth.items()})
    assert {name: user["kwh"] * 3.6e6 for name, user in found.items()} == pytest.approx(truth, rel=0.02)
    assert not any(user["estimated"] for user in found.values())
    daemon.stop()
    assert_energy_adds_up(daemon, 300)
    assert sql(daemon, "SELECT DISTINCT user, program FROM accounts ORDER BY 1") == [
        ("bin", "train.py"), ("nobody", "train.py")]
