"""`gpuwatt slurm`, in the environment that slurmd gives it. tests/system runs it under Slurm itself."""
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, ROOT, wait_for


@pytest.fixture
def cards(sysfs):
    return [sysfs.add(), sysfs.add()]


@pytest.fixture
def daemon(cards, start_daemon):
    return start_daemon()


def job_variables(daemon, comment="", job=7, gpus="0"):
    return {"SLURM_JOB_ID": str(job), "SLURM_JOB_GPUS": gpus, "SLURM_JOB_USER": "ada", "SLURM_JOB_COMMENT": comment,
            "GPUWATT_SLURM_NOTES": str(daemon.config_file.parent / "notes")}


def step(daemon, name, comment="", *options, job=7, gpus="0", **variables):
    return daemon.cli("slurm", name, *options, env={**job_variables(daemon, comment, job, gpus), **variables})


# As Slurm's source has them. A dynamic node is not in slurm.conf.
SLURMD = """#!/bin/sh
[ "$1" = -V ] && echo "slurm $VERSION" && exit
if grep -qx CgroupPlugin=disabled "${SLURM_CONF%/*}/cgroup.conf"; then
  [ "${VERSION%%.*}" -ge 24 ] || exit 1
elif [ "${VERSION%%.*}" -ge 25 ]; then
  echo max >"$MEMORY_MAX"
fi
grep -q NodeName=node "$SLURM_CONF" || exit 1
sed 's/^/slurmd: Gres /' "${SLURM_CONF%/*}/gres.conf" >&2
"""
SCONTROL = """#!/bin/sh
printf 'NodeName=node Arch=x86_64\\n   Gres=%s\\n   NodeAddr=node\\n' "$GRES"
"""
SHARDS = "Name=shard Type=(null) Count=8 ID=3519970 File=/dev/nvidia0 Links=(null)\n"
TWO_GPUS = "Name=gpu Type=(null) Count=2 ID=7696487 File=/dev/tty[0-1] Links=(null)\n"


@pytest.fixture
def node(tmp_path):
    """Gives the variables of a prolog on a node with these files."""
    def node(slurm_conf="NodeName=node", gres_conf=TWO_GPUS, version="26.05.4", gres="gpu:2"):
        files = {"slurmd": SLURMD, "scontrol": SCONTROL, "slurm.conf": slurm_conf, "gres.conf": gres_conf,
                 "cgroup.conf": "CgroupPlugin=autodetect\n", "memory.max": "1024\n"}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        return {"SLURMD_NODENAME": "node", "SLURM_CONF": str(tmp_path / "slurm.conf"), "VERSION": version, "GRES": gres,
                "MEMORY_MAX": str(tmp_path / "memory.max"), "PATH": f"{tmp_path}:/usr/bin:/bin"}

    return node


def test_a_comment_is_read_as_people_type_it(daemon, cards):
    for comment, watts in {"power-cap=220": 220, "Power_Cap = 230 W": 230, "lr=3,powercap:240w;seed=1": 240,
                           '{"power-cap": 250}': 250, "power-cap=MIN\r\n": 210, "power-cap=100": 210,
                           "power-cap=260.0": 260, "power-cap=900": 300,
                           "the power-cap study": 300, "no-power-cap=220": 300, "": 300}.items():
        done = step(daemon, "prolog", comment)
        assert (done.returncode, cards[0].cap, cards[1].cap) == (0, watts, 300), (comment, done.stderr)
    assert daemon.events("policy_unreachable") == []


def test_an_unclear_comment_caps_nothing_and_says_why(daemon):
    for watts in ["", "0", "-210", "70%", "0.21 kW", "210 mW", "1,200", "210-250", "210.5",
                  "$(id)", "9" * 30, "\x1b[2J\nroot"]:
        done = step(daemon, "prolog", "power-cap=" + watts)
        assert done.returncode == 2 and "write power-cap=210" in done.stderr, watts
        assert done.stderr.removesuffix("\n").isprintable()
    assert "two different caps" in step(daemon, "prolog", "power-cap=210 power-cap=250").stderr
    assert "has no GPU" in step(daemon, "prolog", "power-cap=210", gpus="").stderr
    assert daemon.get("/policies")["policies"] == []


def test_a_job_raises_no_cap_and_leaves_the_others_as_they_were(daemon, cards):
    daemon.put("/policies/office", {"type": "cap", "watts": 240, "gpus": [0]}).expect(200)
    daemon.set_cap(260, gpu=1).expect(200)
    for watts, caps in (280, [240, 260]), (220, [220, 220]):
        said = step(daemon, "prolog", f"power-cap={watts}", gpus="0,1").stderr
        assert [card.cap for card in cards] == caps
        assert ("the card is at 240 W" in said) == ("the card is at 260 W" in said) == (watts == 280)
        assert step(daemon, "epilog").returncode == 0
        assert [card.cap for card in cards] == [240, 260]


def test_the_next_job_on_a_card_drops_a_cap_whose_epilog_never_ran(daemon, cards):
    step(daemon, "prolog", "power-cap=210", job=7)
    step(daemon, "prolog", "power-cap=220", job=77, gpus="1")
    step(daemon, "prolog", job=8)
    step(daemon, "epilog", job=7)
    assert [card.cap for card in cards] == [300, 220]


def test_a_reset_releases_the_caps_of_all_jobs_and_no_others(daemon, cards):
    daemon.put("/policies/slurm-nodes", {"type": "cap", "watts": 280, "gpus": [0]}).expect(200)
    step(daemon, "prolog", "power-cap=210", job=7)
    step(daemon, "prolog", "power-cap=220", job=8, gpus="1")
    assert daemon.cli("slurm", "reset").returncode == 0
    assert [card.cap for card in cards] == [280, 300]


def test_the_scripts_tell_the_user_and_never_fail(daemon, cards, tmp_path):
    def script(name, **variables):
        return subprocess.run([ROOT / "deploy/slurm" / name], check=True, capture_output=True, text=True, env={
            "PATH": str(BIN), "GPUWATT_SOCKET": str(daemon.socket), "GPUWATT_SLURM_NOTES": str(tmp_path / "notes"),
            "SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "1", "SLURM_JOB_COMMENT": "power-cap=210", **variables}).stdout

    script("prolog", GPUWATT_SLURM_OPTIONS="--no-such-flag")
    assert "--no-such-flag" in script("task-prolog")
    script("prolog", GPUWATT_SLURM_OPTIONS="--min-watts 230")
    assert script("task-prolog").startswith("print gpuwatt: job 7: GPU 1")
    assert script("task-prolog", SLURM_STEP_ID="-5") == script("task-prolog")
    assert script("task-prolog", SLURM_STEP_ID="0") == ""
    assert [card.cap for card in cards] == [300, 230]
    daemon.kill()
    script("epilog", GPUWATT_SLURM_OPTIONS="--for 2m")
    daemon.start()
    wait_for(lambda: cards[1].cap == 300, "the release, once the daemon is back")
    assert list((tmp_path / "notes").iterdir()) == []


def test_the_administrator_can_list_the_cards(daemon, cards):
    step(daemon, "prolog", "power-cap=210", "--cards", f"{cards[1].id},{cards[0].id}")
    assert [card.cap for card in cards] == [300, 210]
    assert "--cards" in step(daemon, "prolog", "power-cap=210", gpus="2").stderr


@pytest.mark.parametrize("listing, message", [
    ("Gres Name=shard Type=(null) Count=8 ID=3519970 File=/dev/nvidia0 Links=(null)", "jobs share the GPUs"),
    ("Gres Name=gpu Type=(null) Count=1 ID=7696487 File=/dev/dri/renderD999 Links=(null)", "is no card's file"),
])
def test_a_card_that_may_be_another_jobs_is_not_capped(daemon, cards, tmp_path, listing, message):
    (tmp_path / "slurmd").write_text(f"#!/bin/sh\necho 'slurmd: {listing}' >&2\n")
    os.chmod(tmp_path / "slurmd", 0o755)
    assert message in step(daemon, "prolog", "power-cap=210", SLURMD_NODENAME="node", PATH=str(tmp_path)).stderr
    assert [card.cap for card in cards] == [300, 300]


@pytest.mark.parametrize("version", ["22.05.8", "25.11.0", "26.05.4"])
def test_asking_slurmd_lifts_none_of_its_limits(daemon, cards, node, tmp_path, version):
    assert step(daemon, "prolog", "power-cap=210", gpus="1", **node(version=version)).returncode == 0
    assert [card.cap for card in cards] == [300, 210]
    assert (tmp_path / "memory.max").read_text() == "1024\n"
    assert (tmp_path / "cgroup.conf").read_text() == "CgroupPlugin=autodetect\n"


@pytest.mark.parametrize("options", [(), ("--cards", "0,1")])
@pytest.mark.parametrize("files", [
    {"gres_conf": TWO_GPUS + SHARDS},
    {"slurm_conf": "", "gres": "gpu:2(S:0,1),shard:8(S:0,1)"},
    {"slurm_conf": "", "gres": "gpu:a100:2,mps:a100:200"},
])
def test_shared_cards_are_found_however_the_node_is_set_up(daemon, cards, node, files, options):
    assert "jobs share the GPUs" in step(daemon, "prolog", "power-cap=210", *options, **node(**files)).stderr
    assert [card.cap for card in cards] == [300, 300]


def test_a_node_that_lists_no_gpu_needs_its_cards_named(daemon, cards, node):
    dynamic = node(slurm_conf="")
    assert "--cards" in step(daemon, "prolog", "power-cap=210", **dynamic).stderr
    assert [card.cap for card in cards] == [300, 300]
    step(daemon, "prolog", "power-cap=210", "--cards", "1", **dynamic)
    assert [card.cap for card in cards] == [300, 210]


def test_an_epilog_that_waits_leaves_the_jobs_next_run_alone(daemon, cards):
    step(daemon, "prolog", "power-cap=210", gpus="0,1")
    daemon.kill()
    variables = {**job_variables(daemon), "GPUWATT_SOCKET": str(daemon.socket)}
    with subprocess.Popen([BIN / "gpuwatt", "slurm", "epilog", "--keep-trying", "--for", "1m"], env=variables) as old:
        wait_for(lambda: not os.listdir(variables["GPUWATT_SLURM_NOTES"]), "the epilog's start")
        with ThreadPoolExecutor() as pool:
            prolog = pool.submit(step, daemon, "prolog", "power-cap=220", "--keep-trying", gpus="1")
            assert old.wait(30) == 0
            daemon.start()
    assert prolog.result().returncode == 0 and [card.cap for card in cards] == [300, 220]


def test_a_cap_that_the_driver_refuses_is_not_passed_off_as_held(start_driver, start_daemon):
    driver = start_driver("r9700")
    driver.cards[0].event("reject-writes")
    said = step(start_daemon(driver.root), "prolog", "power-cap=210").stderr
    assert "refus" in said and not said.endswith("gets a cap of 210 W\n")
