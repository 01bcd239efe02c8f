"""A look into a daemon's history, and a wall clock of its own."""
import contextlib
import os
import sqlite3
import struct
import time

from .daemon import BUILD, ROOT

QUARTER = 900


def sql(daemon, query, *values):
    """The rows of a query, as another program reads them."""
    with contextlib.closing(sqlite3.connect(f"file:{daemon.state_dir}/gpuwatt.db?mode=ro", uri=True)) as database:
        return database.execute(query, values).fetchall()


def sql_value(daemon, query, *values):
    return sql(daemon, query, *values)[0][0]


def assert_energy_adds_up(daemon, watts):
    """For a stopped daemon whose cards drew a steady `watts`: the file is sound, no sample holds more energy than the
    longest step that is integrated, and the roll-ups and the accounts hold exactly the samples."""
    assert sql_value(daemon, "PRAGMA integrity_check") == "ok"
    assert 0 < sql_value(daemon, "SELECT max(energy_joules) FROM samples") <= 5 * watts
    totals = "SELECT card, {}, sum(round(energy_joules * 1000)) FROM {} GROUP BY card"
    for view in ("minutes", "hours"):
        assert sql(daemon, totals.format("sum(samples)", view)) == sql(daemon, totals.format("count(*)", "samples"))
    by_hour = "SELECT time, card, sum(round(energy_joules * 1000)) FROM {} WHERE energy_joules > 0 GROUP BY time, card"
    assert sql(daemon, by_hour.format("accounts")) == sql(daemon, by_hour.format("hours"))


def write_format_1(daemon, gpu, millijoules):
    """A history of the first format, of which only the hours are left. `millijoules` is by each quarter's start."""
    daemon.state_dir.mkdir()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db")) as database:
        database.executescript((ROOT / "daemon/history/format_1.sql").read_text()
                               + "PRAGMA application_id = 0x47505557; PRAGMA user_version = 1;")
        database.execute("INSERT INTO card_rows VALUES (1, ?, '1002:7551', 0, 'R9700', 'amd', 0, 1)", [gpu])
        for hour in sorted({start - start % 3600 for start in millijoules}):
            parts = [millijoules.get(hour + part * QUARTER) for part in range(4)]
            database.execute("INSERT INTO hour_rows (key, samples, energy, energy_0, energy_1, energy_2, energy_3) "
                             "VALUES (?, 3600, ?, ?, ?, ?, ?)",
                             [hour * 10**6 + 1, sum(filter(None, parts)), *parts])
        database.execute("UPDATE mark_rows SET rolled_until = ?1, samples_from = ?1, minutes_from = ?1, "
                         "quarters_from = ?1", [(hour + 3600) * 1000])
        database.commit()


class Clock:
    """Moves the wall clock of a daemon that is given `env`."""

    def __init__(self, folder):
        self.file, self.offset = folder / "clock", 0
        self.file.write_bytes(bytes(8))
        shim = BUILD / "tests/clock_shim.so"
        assert shim.exists(), "build the target clock_shim"
        self.env = {"LD_PRELOAD": str(shim), "CLOCK_SHIM_FILE": str(self.file),
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}

    def step(self, seconds):
        self.offset += seconds
        with self.file.open("r+b") as file:
            file.write(struct.pack("q", self.offset))

    def now(self):
        return time.time() + self.offset


def without_additions(answer, old):
    """The answer, less the fields that the old one lacks: later releases may add some."""
    if isinstance(answer, dict) and isinstance(old, dict):
        return {key: without_additions(value, old[key]) for key, value in answer.items() if key in old}
    if isinstance(answer, list) and isinstance(old, list) and len(answer) == len(old):
        return list(map(without_additions, answer, old))
    return answer
