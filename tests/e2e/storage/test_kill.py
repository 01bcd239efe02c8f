"""kill -9 at random moments. GPUWATT_KILL_ROUNDS says how often, and GPUWATT_KILL_SEED repeats a run's choices."""
import http.client
import itertools
import os
import random
import threading
import time

from harness import wait_for
from harness.holders import DAEMON, NOBODY, Holders, groups
from harness.storage import Clock, assert_energy_adds_up, sql, sql_value

ROUNDS = int(os.environ.get("GPUWATT_KILL_ROUNDS", 8))
WATTS = 200


class Changer:
    """Makes one kind of change over and over, and knows which values the daemon may hold after a kill."""

    def __init__(self, values, change, stored):
        self.values, self.change, self.stored = values, change, stored
        self.possible, self.acknowledged, self.refusals = {None}, 0, []

    def run_until_killed(self):
        for value in self.values:
            self.possible.add(value)
            try:
                response = self.change(value)
            except (OSError, http.client.HTTPException):
                return
            if response.status >= 300:
                return self.refusals.append(response.text)
            self.possible = {value}
            self.acknowledged += 1

    def check(self):
        assert not self.refusals
        stored = self.stored()
        assert stored in self.possible
        self.possible = {stored}


def changers_of(daemon):
    def stored_budget():
        return next((policy["watts"] for policy in daemon.get("/policies")["policies"]), None)

    def stored_job():
        return next((job["work"] for job in daemon.get("/jobs?limit=1")["jobs"]), None)

    def record_job(work):
        started = daemon.post("/jobs", {"kind": "run", "name": "train", "gpus": [0], "work": work})
        return daemon.put(f"/jobs/{started.json['id']}", {"state": "finished"}) if started.status == 201 else started

    return {
        "caps": Changer(itertools.cycle(range(210, 300)), daemon.set_cap, lambda: daemon.cap()["manual_watts"]),
        "policies": Changer(itertools.cycle(range(1000, 2000)),
                            lambda watts: daemon.put("/policies/box", {"type": "budget", "watts": watts}),
                            stored_budget),
        "jobs": Changer(itertools.count(), record_job, stored_job),
    }


def test_a_kill_loses_nothing_acknowledged_and_counts_no_energy_twice(sysfs, start_daemon, tmp_path):
    seed = int(os.environ.get("GPUWATT_KILL_SEED", random.randrange(1 << 32)))
    print(f"GPUWATT_KILL_SEED={seed}")
    choose = random.Random(seed)
    cards = [sysfs.add(), sysfs.add()]
    for card in cards:
        card.set_load(100, WATTS)
    clock = Clock(tmp_path)
    holders = Holders(tmp_path / "proc", sysfs)
    for gpu, uid in enumerate((DAEMON, NOBODY)):
        holders.describe(100 + gpu, uid, ["train"])
        holders.hold(100 + gpu, gpu)
    daemon = start_daemon(env=clock.env, proc_root=holders.root)
    changers = changers_of(daemon)
    longest_loss = 0

    for number in range(ROUNDS):
        # Changes bring commits forward, so only a quiet round shows the longest loss of samples.
        quiet = number % 20 == 0
        started = clock.now()
        threads = [] if quiet else [threading.Thread(target=each.run_until_killed) for each in changers.values()]
        for thread in threads:
            thread.start()
        time.sleep(choose.uniform(10.5, 18) if quiet else choose.uniform(0.05, 1.2))
        killed = clock.now()
        daemon.kill()
        for thread in threads:
            thread.join()

        # The pause ends minutes and hours, so that every round has roll-ups to write.
        clock.step(choose.randrange(30, 1000))
        cards[0].cap = 300
        daemon.start()
        assert sql_value(daemon, "PRAGMA integrity_check") == "ok"
        newest = sql_value(daemon, "SELECT max(time) FROM samples WHERE time < ?", killed + 10) or 0
        longest_loss = max(longest_loss, killed - max(newest, started))
        assert longest_loss <= 10
        for changer in changers.values():
            changer.check()
        wait_for(lambda: cards[0].cap == (daemon.cap()["manual_watts"] or 300), "the saved cap")
        assert daemon.problems() == []

    end = int(clock.now())
    reported = daemon.get(f"/energy?from={end - 1100 * ROUNDS}&to={end}")["total_kwh"] * 3.6e6
    users = groups(daemon, "user", f"&from={end - 1100 * ROUNDS}&to={end}")
    daemon.stop()
    for card, user in zip(cards, ("daemon", "nobody")):
        joules = sql_value(daemon, "SELECT sum(energy_joules) FROM samples WHERE time < ? AND gpu = ?", end, card.id)
        assert abs(users[user]["kwh"] * 3.6e6 - joules) < 0.01
    assert_energy_adds_up(daemon, WATTS)
    assert abs(reported - sql_value(daemon, "SELECT sum(energy_joules) FROM samples WHERE time < ?", end)) < 0.01
    # Each sample holds the energy of the time since the one before it, and of no other.
    assert sql(daemon, """SELECT * FROM (
        SELECT energy_joules, time - lag(time) OVER (PARTITION BY card ORDER BY time_us) AS seconds FROM samples)
        WHERE abs(energy_joules / ? - seconds) > 0.05""", WATTS) == []
    assert all(changer.acknowledged > 0 for changer in changers.values())
    print(f"{ROUNDS} kills; longest loss of samples {longest_loss:.1f} s; acknowledged:",
          {name: changer.acknowledged for name, changer in changers.items()})
