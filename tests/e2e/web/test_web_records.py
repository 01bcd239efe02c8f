"""History, energy, events, jobs and sweeps on the page, against the model of the driver. The browser's part is in
web/tests/history.js, energy.js and records.js."""
import contextlib
import sqlite3
import time

import pytest
from harness import wait_for

CONFIG = 'price_per_kwh = 0.30\ncurrency = "EUR"\ntime_zone = "Asia/Tokyo"\n'
DECEMBER_FIRST_MS = 1_764_514_800_000  # Of 2025, at midnight in Tokyo.
EVENTS = "event_rows (id, time_ms, type, gpu, actor, message, old_watts, new_watts)"
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {})"


@pytest.fixture
def box(start_driver, start_daemon):
    """Gives a daemon and its cards."""
    def start(*models, config=CONFIG, **flags):
        driver = start_driver(*models)
        daemon = start_daemon(driver.root, config=config, **{"interval": "250ms", **flags})
        wait_for(lambda: len(daemon.get("/energy")["gpus"]) == len(models), "the cards")
        return daemon, driver.cards

    return start


def rewrite_history(daemon, script):
    """Runs SQL on a history without samples and events. The daemon rolls up the samples that it adds."""
    daemon.stop()
    tables = ("sample", "minute", "quarter", "hour", "usage", "event")
    emptied = "".join(f"DELETE FROM {table}_rows;" for table in tables) + "UPDATE mark_rows SET rolled_until = 0;"
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db")) as database:
        database.executescript(emptied + script)
    daemon.start()


def test_history_shows_no_mean_cap_and_counts_the_time_asleep(box, browse):
    daemon, (card,) = box("r9700")
    start = int(time.time()) // 3600 * 3600 - 7200
    # Ten minutes at 116 W, with a cap that falls within a bucket, and ten asleep. A policy steps 1,200 times after it.
    rewrite_history(daemon, f"""
        {NUMBERS.format(600)} INSERT INTO sample_rows (key, energy, power, cap)
        SELECT ({start} + i) * 1000000 + 1, 116000, 11600, iif(i < 451, 300, 250) FROM n;
        INSERT INTO {EVENTS} VALUES (1, {start + 451}000, 'cap_set', '{card.id}', 'user:ada', 'set', 300, 250);
        {NUMBERS.format(1200)} INSERT INTO {EVENTS}
        SELECT 2 + i, {start + 452}000 + i, 'cap_changed', '{card.id}', 'policy:cool', 'step', 250, 249 FROM n;""")
    browse("figures", daemon, start=lambda: start)


def test_history_zooms_by_touch_and_cuts_off_no_label(box, browse):
    browse("touch", box("r9700")[0])


def test_energy_by_card_user_program_and_job_on_a_phone(box, browse):
    daemon, cards = box("r9700", "rx7900xtx", "phoenix")
    first, second, integrated = (f"(SELECT number FROM card_rows WHERE id = '{card.id}')" for card in cards)
    # Two days, at 200 W on the first card and 100 W on the others. A watt for a quarter of an hour is 900,000 mJ.
    samples = "".join(f"""
        {NUMBERS.format(192)} INSERT INTO sample_rows (key, energy)
        SELECT ({DECEMBER_FIRST_MS} + 900000 * i + 899000) * 1000 + {card}, {watts * 900_000} FROM n;"""
                      for card, watts in ((first, 200), (second, 100), (integrated, 100)))
    accounts = [(first, 150, "0, 0, 'ada', '=<img src=x>', 'slurm:7'"), (first, 50, "0, 7, 'bo', 'ollama', ''"),
                (second, 100, "3, 0, '', '', ''")]
    usage = "".join(f"""
        {NUMBERS.format(48)} INSERT INTO usage_rows SELECT ({DECEMBER_FIRST_MS + row} + 3600000 * i) * 1000 + {card},
          0, 3599999, {f"{watts * 900_000}, " * 4} {who} FROM n;""" for row, (card, watts, who) in enumerate(accounts))
    watched = "".join(f"""
        {NUMBERS.format(31)} INSERT INTO watch_rows SELECT ({DECEMBER_FIRST_MS} + 86400000 * i) * 1000 + {card},
          {DECEMBER_FIRST_MS} + 86400000 * (i + 1), i >= 2 FROM n;""" for card in (first, second, integrated))
    rewrite_history(daemon, samples + usage + watched)
    cards[0].set("load", 100)
    wait_for(lambda: daemon.get("/energy")["total_kwh"], "today's energy")
    browse("energy", daemon)


def test_events_are_filtered_folded_and_paged_to_the_end(box, browse):
    daemon, (first, second) = box("r9700", "rx7900xtx")
    rewrite_history(daemon, f"""
        INSERT INTO {EVENTS} VALUES
          (1, {DECEMBER_FIRST_MS - 1}, 'cap_set', '{second.id}', 'user:ada', 'the cap of {second.id} is 280 W', 0, 280),
          (2, {DECEMBER_FIRST_MS}, 'cap_failed', '{first.id}', 'daemon', 'the driver refused', NULL, NULL);
        {NUMBERS.format(1200)} INSERT INTO {EVENTS} SELECT 3 + i, {DECEMBER_FIRST_MS} + 86400000 + 1000 * i,
          'cap_changed', '{first.id}', 'policy:cool', 'a step', 250, 240 + i % 20 FROM n;""")
    browse("events", daemon)


def test_jobs_show_ids_gaps_and_savings_and_page_to_the_end(box, browse):
    browse("jobs", box("r9700", "rx7900xtx")[0])


def test_a_sweep_applies_only_to_its_card_and_old_links_stay_true(box, browse):
    daemon, cards = box("r9700", "rx7900xtx")
    browse("sweeps", daemon, cap=lambda: cards[0].cap)
