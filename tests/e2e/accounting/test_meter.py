"""POST /meter."""
import time

import pytest
from harness import holds_for_samples, wait_for
from harness.stand_ins import StandIns


def meter(daemon, *windows, **options):
    return daemon.post("/meter", {"windows": list(windows)}, **options)


def window(**changes):
    now = time.clock_gettime(time.CLOCK_BOOTTIME)
    return {"gpus": [0], "start_seconds": now - 1, "end_seconds": now, **changes}


def test_fast_reads_need_no_token_and_end_by_themselves(start_driver, start_daemon):
    driver = start_driver("r9700")
    card, daemon = driver.cards[0], start_daemon(driver.root, interval="10s")
    reads, began = card.truth["sensor_reads"], time.monotonic()
    for _ in range(50):
        meter(daemon, window(fast=True), token=False).expect(200)
    wait_for(lambda: card.truth["sensor_reads"] > reads + 20)

    def reads_have_ended():
        before = card.truth["sensor_reads"]
        time.sleep(0.3)
        return card.truth["sensor_reads"] == before

    wait_for(reads_have_ended)
    seconds = time.monotonic() - began
    assert card.truth["sensor_reads"] - reads <= 100 * seconds + 40


@pytest.mark.parametrize("collector, libraries", [("wsl", ("dxcore", "rocdxg")), ("nvml", ("nvml",))])
def test_the_other_collectors_read_fast_too(tmp_path, start_daemon, collector, libraries):
    (tmp_path / "dxg").touch()
    daemon = start_daemon(collectors=collector, dev_root=tmp_path, interval="10s",
                          env=StandIns(tmp_path, *libraries).set().env)
    wait_for(lambda: daemon.get("/gpus")["gpus"])

    def finely_metered_seconds():
        [card] = meter(daemon, window(fast=True)).expect(200)["windows"][0]["gpus"]
        return card["metered_seconds"] - card["coarse_seconds"]

    wait_for(lambda: finely_metered_seconds() > 0.3, every=0.2)


def test_a_window_ends_at_the_latest_reading(start_driver, start_daemon):
    daemon = start_daemon(start_driver("r9700").root)
    holds_for_samples(daemon, lambda: True, 2)
    reply = meter(daemon, window(start_seconds=0, end_seconds=1e10, gpus=[0, "0"])).expect(200)
    [card] = reply["windows"][0]["gpus"]
    assert reply["windows"][0]["end_seconds"] <= reply["clock_seconds"]
    assert card["metered_seconds"] > 0 and card["joules"] == pytest.approx(15 * card["metered_seconds"])


def test_bad_windows_are_refused_by_name(start_daemon):
    daemon = start_daemon(demo=True)
    for bad, cause in ((window(end_seconds=0), "before start_seconds"), (window(gpus=[]), "gpus"),
                       (window(gpus=0), "gpus"), (window(start_seconds="now"), "start_seconds"), (7, "object"),
                       (window(gpus=[0] * 1025), "1024"), (window(fats=True), "fats")):
        assert cause in meter(daemon, bad).expect(400, "bad_request")["detail"]
    meter(daemon, window(gpus=[9])).expect(404, "not_found")
    daemon.post("/meter", {"windows": {}}).expect(400, "bad_request")
