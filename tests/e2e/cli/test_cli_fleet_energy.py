"""Energy over several hosts."""
import csv
import json
import subprocess

import pytest

from harness import BIN, Sysfs, wait_for
from harness.holders import BIN_USER, DAEMON, NOBODY, Holders, groups

SLURM = "/system.slice/slurmstepd.scope/job_7/step_0"


@pytest.fixture
def start_box(tmp_path, start_daemon):
    """The user `bin` is second on every box, with a Slurm job."""
    def start(name, first_user, **flags):
        tree = Sysfs(tmp_path / name)
        for watts in (200, 190):
            tree.add().set_load(100, watts)
        holders = Holders(tmp_path / f"{name}-proc", tree)
        tree.add("phoenix").set_load(10, 40)
        holders.describe(100, first_user, ["=sum,1"])
        holders.describe(101, BIN_USER, ["train"], SLURM)
        holders.hold(100)
        holders.hold(101, gpu=1)
        box = start_daemon(tree.root, proc_root=holders.root, **flags)
        wait_for(lambda: "bin" in groups(box, "user"))
        return box
    return start


def energy(hosts, *words, status=0):
    done = subprocess.run([BIN / "gpuwatt", "energy", "--host", ",".join(hosts), *words], capture_output=True,
                          text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def rows(done):
    return list(csv.DictReader(done.stdout.splitlines()))


def test_energy_adds_up_and_names_the_missing_box(start_box, tmp_path):
    boxes = [start_box(name, user, price_per_kwh=price, currency="EUR")
             for name, user, price in (("a", DAEMON, 1000), ("b", NOBODY, 3000))]
    present = [f"unix:{box.socket}" for box in boxes]
    absent = f"unix:{tmp_path}/none"
    hosts = [*present, absent]

    def report(*words):
        return json.loads(energy(hosts, *words, "--json", status=3).stdout)

    whole = report()
    totals, (a, b, _) = whole["totals"], whole["hosts"]
    assert whole["missing"] == [absent]
    assert totals["kwh"] == pytest.approx(a["total_kwh"] + b["total_kwh"])
    assert totals["costs"] == {"EUR": pytest.approx(1000 * a["total_kwh"] + 3000 * b["total_kwh"], abs=1e-5)}
    # The integrated GPU is in neither.
    assert sum(period["kwh"] for period in totals["periods"].values()) == pytest.approx(totals["kwh"], abs=1e-8)
    text = energy(hosts, status=3).stdout
    assert all(part in text for part in ("PERIOD", "(part)", *present, "2 of 3 hosts", f"Missing: {absent}.")), text
    assert {(row["host"], row["missing_hosts"]) for row in rows(energy(hosts, "--csv", status=3))} == {
        (host, absent) for host in present}

    # The largest user of all is the largest on neither box.
    def largest_is_bin():
        found = report("--group", "user", "--limit", "1")
        return found["totals"]["groups"][0]["name"] == "bin" and found

    by_user = wait_for(largest_is_bin)
    merged = {group["name"]: group for group in by_user["totals"]["groups"]}
    parts = [group for host in by_user["hosts"][:2] for group in host["groups"] if group["name"] == "bin"]
    assert "other" in merged and not {"daemon", "nobody"} & set(merged)
    assert (merged["bin"]["kwh"], merged["bin"]["hosts"]) == (pytest.approx(parts[0]["kwh"] + parts[1]["kwh"]), present)
    assert sum(group["kwh"] for group in merged.values()) == pytest.approx(by_user["totals"]["kwh"], abs=1e-8)
    assert "slurm:7" in energy(hosts, "--group", "job", status=3).stdout

    done = energy(hosts, "--group", "user", "--csv", status=3)
    bill = {row["name"]: row for row in rows(done)}
    assert float(bill["nobody"]["cost"]) == pytest.approx(3000 * float(bill["nobody"]["kwh"]), abs=1e-5)
    assert (bill["bin"]["hosts"], bill["bin"]["missing_hosts"]) == (" ".join(present), absent)
    assert f"{absent} is missing" in done.stderr
    monthly = rows(energy(present, "--group", "program", "--by", "month", "--csv"))
    assert {(row["name"], row["missing_hosts"]) for row in monthly if row["kind"] == "named"} == {
        ("'=sum,1", ""), ("train", "")}
    assert all(len(row["period"]) == len("2026-12") for row in monthly)
    assert energy([absent, absent + "2"], "--csv", status=3).stdout == ""
    assert "--limit" in energy(hosts, "--group", "user", "--limit", "few", status=2).stderr


def test_unlike_boxes_are_not_passed_off_as_alike(start_box, start_daemon):
    euro = start_box("a", DAEMON, price_per_kwh=1000, currency="EUR")
    unpriced = start_box("b", NOBODY, listen="0.0.0.0:0", config='time_zone = "Asia/Tokyo"\n')
    demo = start_daemon(demo=True, price_per_kwh=1000, currency="USD")
    wait_for(lambda: groups(demo, "user"))
    hosts = [f"unix:{euro.socket}", unpriced.url, demo.url]

    done = energy(hosts, "--group", "user")
    assert all(part in done.stdout for part in ("(private)", "with simulated cards", " EUR + ", " USD + ",
                                                "kWh of unknown cost")), done.stdout
    assert "time zones differ" in done.stderr and f"have no names: {unpriced.url}\n" in done.stderr
    bill = rows(energy(hosts, "--group", "user", "--csv"))
    assert {(row["currency"], row["cost"] != "", row["simulated"]) for row in bill} == {
        ("EUR", True, "false"), ("", False, "false"), ("USD", True, "true")}
