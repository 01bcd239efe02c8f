"""Whatever becomes of the disk, the history or the clock, caps stay in force and /healthz says what is wrong."""
import contextlib
import errno
import sqlite3
import subprocess
import time

import pytest

from harness import wait_for
from harness.storage import Clock, assert_energy_adds_up, sql, sql_value

WATTS = 200


@pytest.fixture
def card(sysfs):
    card = sysfs.add()
    card.set_load(100, WATTS)
    return card


class SmallDisk:
    def __init__(self, folder):
        self.folder = folder

    def fill(self):
        with pytest.raises(OSError) as full, open(self.folder / "filler", "ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        assert full.value.errno == errno.ENOSPC

    def free(self):
        (self.folder / "filler").unlink()

    def remount(self, mode):
        subprocess.run(["mount", "-o", f"remount,{mode}", self.folder], check=True)


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a tmpfs needs root")
    yield SmallDisk(folder)
    subprocess.run(["umount", "--lazy", folder], check=True)


def assert_enforced(daemon, card, watts):
    """Takes the cap away, and sees it come back. The event that this raises also makes the daemon try a commit."""
    count = daemon.metric("power_cap_reapplied_total")
    card.cap = 300
    wait_for(lambda: daemon.metric("power_cap_reapplied_total") > count and card.cap == watts, "the cap")
    assert daemon.metric("power_watts") == WATTS


def wait_for_problem(daemon, code):
    wait_for(lambda: code in daemon.problems(), code)
    health = daemon.request("GET", "/healthz").expect(503)
    return next(problem["detail"] for problem in health["problems"] if problem["code"] == code)


def assert_recovers_with_all_its_energy(daemon, since=0):
    """Without a restart, the problems go, and the file gets every joule that the running daemon has counted."""
    wait_for(lambda: daemon.problems() == [], "health")
    counted = daemon.metric("energy_joules_total")
    daemon.stop()
    stored = sql_value(daemon, "SELECT sum(energy_joules) FROM samples WHERE time > ?", since)
    assert counted - 0.1 <= stored <= counted + 5 * WATTS
    assert_energy_adds_up(daemon, WATTS)


def record_a_cap_and_stop(daemon):
    """Returns the time of the last sample."""
    daemon.start().set_cap(210).expect(200)
    wait_for(lambda: daemon.metric("energy_joules_total"), "energy")
    daemon.stop()
    return sql_value(daemon, "SELECT max(time) FROM samples")


def test_a_disk_that_fills_up(card, disk, start_daemon):
    daemon = start_daemon(state_dir=disk.folder)
    daemon.set_cap(210).expect(200)
    disk.fill()
    assert_enforced(daemon, card, 210)
    assert "disk is full" in wait_for_problem(daemon, "history_disk_full")
    for watts in (220, 230, 240):
        daemon.set_cap(watts).expect(200)
        disk.fill()
    assert_enforced(daemon, card, 240)
    assert len(daemon.events("cap_set")) == 4
    daemon.post("/jobs", {"kind": "run", "name": "train", "gpus": [0], "report": {"log": "x" * 50_000}}).expect(507)

    disk.free()
    assert_recovers_with_all_its_energy(daemon)
    assert sql_value(daemon, "SELECT count(*) FROM events WHERE type = 'cap_set'") == 4
    assert (daemon.log.count("cannot grow"), daemon.log.count("being written again")) == (1, 1)


def test_the_reserve_outlasts_a_program_that_takes_every_free_block(card, disk, start_daemon):
    daemon = start_daemon(state_dir=disk.folder)
    for number in range(60):  # Together they need several blocks more than the first state did.
        disk.fill()
        daemon.put(f"/policies/p{number}", {"type": "cap", "watts": 290, "gpus": [0]}).expect(200)
    assert (disk.folder / "state.json.reserve").stat().st_size >= 256 * 1024
    assert len(daemon.restart().get("/policies")["policies"]) == 60


def test_a_start_on_a_full_disk(card, disk, make_daemon):
    daemon = make_daemon(state_dir=disk.folder)
    before = record_a_cap_and_stop(daemon)
    disk.fill()
    daemon.start()
    assert_enforced(daemon, card, 210)
    wait_for_problem(daemon, "history_disk_full")
    disk.free()
    assert_recovers_with_all_its_energy(daemon, before)


def test_a_first_start_on_a_full_disk(card, disk, make_daemon):
    disk.fill()
    daemon = make_daemon(state_dir=disk.folder, config='[policies.quiet]\ntype = "cap"\nwatts = 210\n').start()
    wait_for(lambda: card.cap == 210, "the policy's cap")
    assert_enforced(daemon, card, 210)
    wait_for_problem(daemon, "history_disk_full")
    disk.free()
    wait_for(lambda: daemon.problems() == [], "health")
    daemon.set_cap(220).expect(200)
    assert_recovers_with_all_its_energy(daemon)


def test_a_read_only_folder(card, disk, make_daemon):
    daemon = make_daemon(state_dir=disk.folder)
    before = record_a_cap_and_stop(daemon)
    disk.remount("ro")
    daemon.start()
    assert_enforced(daemon, card, 210)
    assert str(disk.folder) in wait_for_problem(daemon, "history_read_only")
    daemon.set_cap(250).expect(507, "storage_error")
    assert daemon.cap()["manual_watts"] == card.cap == 210
    assert len(daemon.events("cap_set")) == 1

    disk.remount("rw")
    assert_recovers_with_all_its_energy(daemon, before)


@pytest.mark.parametrize("intact_pages", [0, 1, 3], ids=["header", "tables", "samples"])
def test_a_damaged_database(card, make_daemon, intact_pages):
    daemon = make_daemon()
    record_a_cap_and_stop(daemon)
    file = daemon.state_dir / "gpuwatt.db"
    damaged = file.read_bytes()[:4096 * intact_pages].ljust(file.stat().st_size, b"\xa5")
    file.write_bytes(damaged)
    daemon.start()
    assert_enforced(daemon, card, 210)
    [event] = wait_for(lambda: daemon.events("history_damaged"))
    [aside] = daemon.state_dir.glob("gpuwatt.db.damaged-*[0-9]")
    assert aside.read_bytes() == damaged
    assert str(aside) in event["message"] and str(aside) in wait_for_problem(daemon, "history_damaged")

    aside.unlink()
    assert_enforced(daemon, card, 210)
    assert_recovers_with_all_its_energy(daemon)


def test_a_database_from_a_newer_version(card, make_daemon):
    daemon = make_daemon()
    record_a_cap_and_stop(daemon)
    file = daemon.state_dir / "gpuwatt.db"
    spoil_history(daemon, "newer")
    newer = file.read_bytes()
    daemon.start()
    assert_enforced(daemon, card, 210)
    assert "format 99" in wait_for_problem(daemon, "history_newer_format")
    daemon.request("GET", "/energy").expect(507, "storage_error")
    assert [each.name for each in daemon.state_dir.glob("gpuwatt.db*")] == ["gpuwatt.db"]
    assert file.rename(daemon.folder / "newer.db").read_bytes() == newer
    assert_recovers_with_all_its_energy(daemon)


def spoil_history(daemon, how):
    file = daemon.state_dir / "gpuwatt.db"
    if how == "damaged":
        file.write_bytes(b"\xa5" * file.stat().st_size)
    elif how == "removed":
        file.unlink()
    else:
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize("how", ["damaged", "newer", "removed", "removed while it runs", "only their copy is damaged"])
def test_prices_outlive_the_history(card, start_daemon, how):
    daemon = start_daemon(price_per_kwh=0.3)
    daemon.put("/prices", {"prices": [{"from": "1h ago", "to": "in 1h", "per_kwh": 0.9}]}).expect(200)
    daemon.put("/prices", {"rate": {"per_kwh": 0.2, "from": "2026-01-01"}}).expect(200)
    daemon.put("/policies/dear", {"type": "cap", "watts": 210, "when": {"price_above": 0.4}}).expect(200)
    before = daemon.get("/prices")
    if how == "removed while it runs":
        spoil_history(daemon, "removed")
    else:
        daemon.stop()
        if "copy" in how:
            (daemon.state_dir / "prices.copy").write_text("gpuwatt prices 1\n17")
        else:
            spoil_history(daemon, how)
        daemon.start()
    assert_enforced(daemon, card, 210)
    if how != "newer":
        daemon.put("/prices", {"prices": [{"from": "2026-01-01", "to": "2026-01-02", "per_kwh": None}]}).expect(200)
        assert sql(daemon, "SELECT per_kwh FROM prices") == [(0.9,)]
    after = daemon.get("/prices")
    assert (after["prices"], after["rates"]) == (before["prices"], before["rates"])


def test_a_job_keeps_its_own_record_when_the_history_is_replaced_under_it(card, start_daemon):
    daemon = start_daemon()
    old = daemon.post("/jobs", {"kind": "run", "name": "old", "gpus": [0]}).expect(201)["id"]
    spoil_history(daemon, "removed")
    new = daemon.post("/jobs", {"kind": "run", "name": "new", "gpus": [0]}).expect(201)["id"]
    daemon.put(f"/jobs/{old}", {"state": "failed"}).expect(200)
    daemon.put(f"/jobs/{new}", {"state": "finished"}).expect(200)
    assert [(job["name"], job["state"]) for job in daemon.get("/jobs")["jobs"]] == [
        ("new", "finished"), ("old", "failed")]


def test_energy_that_cannot_be_stored_at_a_stop_is_stored_once_after_the_next_start(card, make_daemon):
    daemon = make_daemon()
    before = record_a_cap_and_stop(daemon)
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        daemon.start().set_cap(220).expect(200)
        counted = wait_for(lambda: (joules := daemon.metric("energy_joules_total") or 0) > WATTS and joules)
        daemon.stop()
    waiting = {file: file.read_bytes() for file in sorted(daemon.state_dir.glob("gpuwatt.db.unsaved-*"))}
    stopped = time.time()
    totals = []
    for _ in range(2):
        assert len(daemon.start().events("cap_set")) == 2
        daemon.stop()
        assert not list(daemon.state_dir.glob("gpuwatt.db.unsaved-*"))
        totals += sql(daemon, "SELECT sum(energy_joules) FROM samples WHERE time > ? AND time < ?", before, stopped)
        max(waiting).write_bytes(waiting[max(waiting)])  # As after a crash before it was removed.
    assert totals[0] == totals[1] and totals[0][0] >= counted - 0.1
    assert_energy_adds_up(daemon, WATTS)


def test_energy_for_which_a_stop_finds_no_room_is_reported(card, disk, make_daemon):
    daemon = make_daemon(state_dir=disk.folder)
    record_a_cap_and_stop(daemon)
    disk.fill()
    daemon.start()
    wait_for(lambda: daemon.metric("energy_joules_total"), "energy")
    disk.fill()
    daemon.stop()
    assert "will be missing from bills" in daemon.log
    disk.free()
    assert "counts as unmeasured" in daemon.start().events("history_lost")[0]["message"]


@pytest.mark.parametrize("at_start", [False, True])
def test_another_program_holding_a_lock(card, make_daemon, at_start):
    daemon = make_daemon()
    before = record_a_cap_and_stop(daemon)
    if not at_start:
        daemon.start()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db", isolation_level=None)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE" if at_start else "BEGIN EXCLUSIVE")
        if at_start:
            daemon.start()
        assert_enforced(daemon, card, 210)
        assert "another program" in wait_for_problem(daemon, "history_locked")
        daemon.set_cap(220).expect(200)
        assert WATTS in daemon.get("/gpus/0/series?from=-1m")["series"]["power_watts"]["avg"]
    assert_recovers_with_all_its_energy(daemon, before)


def test_a_reader_holding_its_transaction_open(card, start_daemon):
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db", isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM samples")
        assert_enforced(daemon, card, 210)
        wait_for(lambda: sql(daemon, "SELECT 1 FROM events WHERE type = 'cap_reapplied'"), "a commit")
        assert daemon.problems() == []

        # Large reports make the log grow as an hour of samples would.
        while (daemon.state_dir / "gpuwatt.db-wal").stat().st_size < 9 << 20:
            job = daemon.post("/jobs", {"kind": "run", "name": "train", "gpus": [0], "report": {"log": "x" * 60_000}})
            daemon.put(f"/jobs/{job.expect(201)['id']}", {"state": "finished"}).expect(200)
        assert_enforced(daemon, card, 210)
        assert "held by a reader" in wait_for_problem(daemon, "history_locked")
    assert_enforced(daemon, card, 210)
    assert_recovers_with_all_its_energy(daemon)


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_the_clock_stepping_an_hour(card, start_daemon, tmp_path, seconds):
    clock = Clock(tmp_path)
    daemon = start_daemon(env=clock.env, keep_samples="1h")
    daemon.set_cap(210, **{"for": "30m"}).expect(200)
    first = wait_for(lambda: sql_value(daemon, "SELECT min(time) FROM samples"), "a commit")

    clock.step(seconds + 120 * (seconds > 0))
    assert ("forward" if seconds > 0 else "back") in wait_for_problem(daemon, "clock_step")
    assert_enforced(daemon, card, 210)
    stepped = clock.now()
    wait_for(lambda: sql(daemon, "SELECT 1 FROM samples WHERE time BETWEEN ? AND ?", stepped, stepped + 60), "samples")
    daemon.reload()  # This applies the retention, by which the first samples now look expired.
    assert_enforced(daemon, card, 210)
    assert WATTS in daemon.get("/gpus/0/series?from=-1m")["series"]["power_watts"]["avg"]

    counted = daemon.metric("energy_joules_total")
    daemon.stop()
    assert sql(daemon, "SELECT 1 FROM samples WHERE time = ?", first)
    assert counted - 0.1 <= sql_value(daemon, "SELECT sum(energy_joules) FROM samples") <= counted + 5 * WATTS
    assert_energy_adds_up(daemon, WATTS)
