"""Policies on the page, in Chromium, against the model of the driver. The browser's part is web/tests/policies.js."""
import getpass
import subprocess

import pytest
from harness import wait_for


@pytest.fixture
def run(start_daemon, browse):
    def scenario(name, driver):
        cards = driver.cards
        daemon = start_daemon(driver.root, interval="250ms", time_zone="UTC",
                              config='price_per_kwh = 0.3\ncurrency = "EUR"\n')
        wait_for(lambda: len(daemon.get("/gpus")["gpus"]) == len(cards), "the cards")
        browse(name, daemon, caps=lambda: [card.cap for card in cards[:2]], user=getpass.getuser,
               event=lambda index, text: cards[index].event(text))

    return scenario


def test_a_policy_is_switched_off_and_kept(start_driver, run):
    run("switching", start_driver("r9700"))


def test_the_state_is_true_and_no_edit_is_overwritten(start_driver, run):
    run("statesAndConflicts", start_driver("r9700"))


def test_the_form_knows_the_cards_and_programs_and_previews_any_hour(start_driver, run):
    driver = start_driver("r9700", "rx7900xtx", "phoenix", "rx7600s")
    with subprocess.Popen(["sleep", "600"]) as program:
        try:
            driver.cards[0].event(f"process {program.pid} {1 << 30}")
            run("policyForm", driver)
        finally:
            program.kill()
