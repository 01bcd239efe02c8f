"""Caps on the page, in Chromium, against the model of the driver. What the browser does is in web/tests/caps.js."""
import pytest
from harness import wait_for


@pytest.fixture
def run(start_daemon, browse):
    def scenario(name, driver, **flags):
        cards = driver.cards
        daemon = start_daemon(driver.root, interval="250ms", **flags)
        wait_for(lambda: len(daemon.get("/gpus")["gpus"]) == len(cards), "the cards")
        browse(name, daemon, caps=lambda: [card.cap for card in cards], kill=daemon.kill,
               event=lambda index, text: cards[index].event(text), mhz=lambda: cards[0].truth["clock_limit_mhz"])

    return scenario


def test_each_layer_of_a_cap_ends_alone(start_driver, run):
    run("layers", start_driver("r9700"))


def test_a_temporary_cap_keeps_its_end_and_its_override(start_driver, run):
    run("temporaryCap", start_driver("r9700"))


def test_all_cards_get_their_own_default_and_each_outcome_is_told(start_driver, run):
    run("allCards", start_driver("r9700", "rx7900xtx"))


def test_unknown_ranges_low_caps_budgets_and_other_tools(start_driver, run):
    driver = start_driver("r9700+headless", "rx9070")
    sleeper, other = driver.cards
    next(driver.root.glob(f"devices/**/{other.id}/hwmon/*/power1_cap")).write_text("180000000")
    wait_for(lambda: sleeper.truth["asleep"], "the card to fall asleep", every=0.2)
    run("warnings", driver)


def test_a_clock_limit_and_a_cap_under_the_floor(start_driver, run):
    driver = start_driver("rx7900xtx+overdrive", "r9700")
    driver.cards[0].set("load", 100)
    run("underTheFloor", driver, clock_limits=driver.cards[0].id)


def test_back_cancel_and_the_offline_notice_on_a_phone(start_driver, run):
    run("dialogs", start_driver("r9700"))
