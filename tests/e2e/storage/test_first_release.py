"""What the first release (commit 616d8db) stored opens whole in every later one.

data/first_release/state is a state folder that its gpuwattd wrote on the model of the driver, less the token. It ran
three times, ten days apart: of the first run only hours are left, of the second also minutes, and of the third also
samples. answers.json is what that gpuwattd answered when it opened the folder again. Neither is ever made anew.
"""
import contextlib
import json
import shutil
import sqlite3
import uuid
from pathlib import Path

import pytest

from harness import ROOT, wait_for
from harness.storage import Clock, sql, without_additions

DATA = ROOT / "tests/e2e/storage/data/first_release"
CARDS = ["r9700", "rx7900xtx", "rx9070", "r9700+headless", "phoenix"]
REOPENED = 1798110120  # 2026-12-24T11:02:00Z, a Thursday, two minutes after the last run.
TEMPORARY_CAP_SECONDS = 2 * 3600
UNNAMED_APU = "AMD GPU 1002:15bf"  # It has a name on a machine with pci.ids.


@pytest.fixture
def reopen(start_driver, make_daemon, tmp_path):
    """Gives the model's cards, and a daemon on a copy of the folder that is not started yet."""
    def make(cards=CARDS, same_boot=True, later_seconds=0):
        driver, clock = start_driver(*cards), Clock(tmp_path)
        clock.step(REOPENED + later_seconds - int(clock.now()))
        daemon = make_daemon(driver.root, env=clock.env, time_zone="UTC",
                             config='price_per_kwh = 0.3\ncurrency = "EUR"\n')
        shutil.copytree(DATA / "state", daemon.state_dir)
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip() if same_boot else str(uuid.uuid4())
        file = daemon.state_dir / "state.json"
        file.write_text(file.read_text().replace(json.loads(file.read_text())["boot_id"], boot_id))
        return driver.cards, daemon

    return make


def wait_for_caps(cards, *watts):
    wait_for(lambda: [card.cap for card in cards[:len(watts)]] == list(watts), f"caps of {watts}")


def test_it_answers_as_the_first_release_did_also_once_it_has_saved_the_folder_itself(reopen):
    cards, daemon = reopen()
    for _ in range(2):
        daemon.start()
        wait_for_caps(cards, 250, 320)
        # The history has a card's old name until its first sample.
        wait_for(lambda: sql(daemon, "SELECT name FROM gpus WHERE integrated") == [(daemon.gpu(4)["name"],)])
        answers = (DATA / "answers.json").read_text()
        for path, old in json.loads(answers.replace(UNNAMED_APU, daemon.gpu(4)["name"])).items():
            assert without_additions(daemon.get(path), old) == old, path
        assert daemon.problems() == []
        daemon.put("/policies/passing", {"type": "cap", "watts": "max"}).expect(200)
        daemon.delete("/policies/passing").expect(204)
        daemon.stop()


def test_every_row_of_every_view_is_kept(reopen):
    _, daemon = reopen(later_seconds=3600)  # Or new samples would change the last hour's row.
    daemon.start().stop()
    with contextlib.closing(sqlite3.connect(f"file:{DATA}/state/gpuwatt.db?immutable=1", uri=True)) as old:
        for view in ("gpus", "samples", "minutes", "hours", "events", "reports"):
            cursor = old.execute(f"SELECT * FROM {view}")
            columns, rows = ", ".join(column for column, *_ in cursor.description), set(cursor)
            if view == "gpus":
                (name,), = sql(daemon, "SELECT name FROM gpus WHERE integrated")
                rows = {tuple(name if value == UNNAMED_APU else value for value in row) for row in rows}
            assert rows and rows <= set(sql(daemon, f"SELECT {columns} FROM {view}")), view


@pytest.mark.parametrize("same_boot, original_watts", [(True, 280), (False, 300)])
def test_the_original_cap_holds_for_its_boot(reopen, same_boot, original_watts):
    cards, daemon = reopen(same_boot=same_boot)
    daemon.start()
    wait_for_caps(cards, 250)
    daemon.delete("/gpus/0/power-cap").expect(200)
    wait_for_caps(cards, original_watts)


def test_the_schedule_takes_over_once_the_temporary_cap_has_run_out(reopen):
    cards, daemon = reopen(later_seconds=TEMPORARY_CAP_SECONDS)
    daemon.start()
    wait_for_caps(cards, 250, 270)
    assert (daemon.cap(1)["source"], daemon.cap(1)["manual_watts"]) == ("policy:office", 300)


def test_the_budget_leaves_room_for_an_absent_card(reopen):
    cards, daemon = reopen(CARDS[:3])
    daemon.start()
    wait_for_caps(cards, 250, 320, 450 - 300)


def test_the_budget_knows_the_cap_of_a_card_that_still_sleeps(reopen):
    cards, daemon = reopen()
    wait_for(lambda: cards[3].truth["asleep"], "the card to fall asleep", every=0.2)
    daemon.start()
    wait_for_caps(cards, 250, 320)
    daemon.set_cap("max", gpu=2).expect(200)
    wait_for_caps(cards, 250, 320, 450 - 210)
