"""That what the page says is so. The browser's part is in web/tests/truth.js."""
import contextlib
import sqlite3
import time

import pytest
from harness import wait_for
from harness.holders import GIB, LiveHolder


@pytest.fixture
def box(start_driver, start_daemon, browse):
    """Gives a daemon, its cards, and a function that runs a scenario on them."""
    def start(*models, **flags):
        driver = start_driver(*models)
        cards, daemon = driver.cards, start_daemon(driver.root, interval="250ms", **flags)

        def write_cap(index, watts):
            next(driver.root.glob(f"devices/**/{cards[index].id}/hwmon/*/power1_cap")).write_text(f"{watts}000000")

        def run(scenario, **actions):
            browse(scenario, daemon, cap=lambda: cards[0].cap, event=lambda index, text: cards[index].event(text),
                   write_cap=write_cap, **actions)

        return daemon, cards, run

    return start


def test_a_refusal_has_the_daemons_advice_with_a_line_that_works(box):
    daemon, _, run = box("rx7900xtx+overdrive")
    run("advice", configure=lambda line: daemon.config_file.write_text(line) and daemon.restart().port)


def test_no_second_click_or_enter_lands_on_another_action(box):
    box("r9700")[2]("doublePresses")


def test_nothing_is_green_that_is_not_well(box):
    _, cards, run = box("rx7900xtx+overdrive", "r9700", "rx7600s", clock_limits="0000:03:00.0")
    cards[1].event("ignore-cap")
    cards[1].set("load", 100)
    run("nothingGreen")


def test_figures_of_old_history_are_for_what_is_shown(box):
    daemon, _, run = box("r9700")
    wait_for(lambda: daemon.get("/energy")["gpus"])
    daemon.stop()
    start = int(time.time()) // 3600 * 3600 - 200 * 86400
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db")) as database, database:
        database.executemany("INSERT INTO sample_rows (key, energy, power) VALUES (?, ?, 36000)",
                             [((start + 60 * minute + 30) * 10**6 + 1, 360 * 60_000) for minute in range(8 * 60)])
        database.execute("UPDATE mark_rows SET rolled_until = 0")
    daemon.start()
    wait_for(lambda: daemon.get(f"/energy?from={start}&to={start + 8 * 3600}")["total_kwh"])
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db")) as database, database:
        # As the daemon leaves it once all but the hours have expired.
        database.execute("UPDATE mark_rows SET samples_from = ?1, minutes_from = ?1, quarters_from = ?1",
                         [(start + 86400) * 1000])
    daemon.start()
    run("oldFigures", old_hour=lambda: start)


def test_events_say_who_did_it(box):
    box("r9700", "r9700")[2]("whoDidIt")


def test_none_of_the_apis_words_reach_a_guest(box, tmp_path):
    file = tmp_path / "read.token"
    box("r9700", "r9700", config=f'[tokens.viewer]\nfile = "{file}"\nrole = "read"\n')[2](
        "plainWords", read_token=file.read_text)


def test_workers_tuning_curves_savings_and_observed_jobs(box, tmp_path):
    daemon, (card,), run = box("r9700", config='long_job = "1s"\nprice_per_kwh = 0.3')
    points = [{"cap_watts": watts, "speed": (watts / 300) ** 0.29, "spread": 0.001, "power_watts": watts}
              for watts in (300, 270, 240, 210)]
    daemon.post("/curves", {"gpu": "0", "program": "train.py", "points": points})
    server = LiveHolder(card, tmp_path / "ComfyUI/main.py", 9 * GIB)
    with server, LiveHolder(card, tmp_path / "llm/train.py") as trainer:
        trainer.does("work")
        card.set("load", 100)
        run("workAndTuning")
