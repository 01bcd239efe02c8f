"""A block's cap: who may end it, how blocks nest, and that none outlives its block."""
import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_for


def wait_for_renewals(daemon, gpu, count=3):
    for _ in range(count):
        expires = daemon.cap(gpu)["expires"]
        wait_for(lambda: daemon.cap(gpu)["expires"] > expires)


def test_a_lease_that_a_person_ended_stays_ended_also_across_a_restart(gpuwatt, start_box, caplog):
    daemon, ended, kept = start_box("r9700", "r9700")
    with gpuwatt.cap(290, gpus=[0, 1]) as cap:
        assert daemon.cli("cap", "--reset", "--gpu", "0").returncode == 0
        daemon.set_cap(210).expect(200)
        wait_for(lambda: cap.watts == {kept.id: 290})
        daemon.restart()
        wait_for(lambda: daemon.cap(1)["source"] == "lease")
        wait_for_renewals(daemon, 1)
        assert (ended.cap, kept.cap) == (210, 290)
    assert f"cap(290) is not held on {ended.id}" in caplog.text


def test_blocks_nest_and_come_back_in_order_after_a_restart(gpuwatt, start_box):
    daemon, card = start_box("r9700")
    with gpuwatt.cap(280):
        with gpuwatt.cap(210):
            assert card.cap == 210
            with gpuwatt.cap(250):
                assert card.cap == 250
                daemon.restart()
                wait_for(lambda: len(daemon.events("lease_taken")) == 6)
                wait_for(lambda: card.cap == 250)
            assert card.cap == 210
        assert card.cap == 280
    assert card.cap == 300 and "GPUWATT_LEASE_SCOPE" not in os.environ


def test_threads_and_child_processes_nest_within_the_main_threads_block(gpuwatt, start_box):
    _, card = start_box("r9700")

    def inner():
        with gpuwatt.cap(220, strict=True):
            return card.cap

    with gpuwatt.cap(280), ThreadPoolExecutor() as pool:
        assert pool.submit(inner).result() == 220
        code = "import gpuwatt\nwith gpuwatt.cap(230, strict=True) as cap: print(*cap.watts.values())"
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "230\n"
        wait_for(lambda: card.cap == 280)


def test_generators_may_end_in_any_order_or_be_dropped(gpuwatt, start_box):
    _, card = start_box("r9700")

    def batches(watts):
        with gpuwatt.cap(watts):
            yield

    first, second = batches(280), batches(220)
    next(first), next(second)
    first.close()
    assert card.cap == 220
    del second
    gc.collect()
    assert card.cap == 300 and "GPUWATT_LEASE_SCOPE" not in os.environ


@pytest.mark.parametrize("code", [
    "def batches():\n with cap: yield\nkept = batches(); next(kept)",
    "def work():\n with cap: inside.set(); time.sleep(600)\nThread(target=work, daemon=True).start(); inside.wait()",
    "with cap: sys.exit()",
    "cap.__enter__()",
], ids=["generator", "thread", "exit", "never left"])
def test_a_cap_ends_with_the_program(start_box, code):
    daemon, card = start_box("r9700")
    start = """import gpuwatt, sys, time
from threading import Event, Thread
gpuwatt._cap.MAX_WAIT_SECONDS = gpuwatt._lease.TTL_SECONDS = 60
cap, inside = gpuwatt.cap(210, strict=True), Event()
"""
    done = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr, card.cap) == (0, "", 300)
    wait_for(lambda: daemon.events("lease_ended"))


def test_ctrl_c_while_entering_leaves_no_cap(gpuwatt, start_box, monkeypatch):
    daemon, card = start_box("r9700")

    def interrupted(leases):
        leases.tried.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(gpuwatt._cap.BLOCKS, "wait_until_tried", interrupted)
    with pytest.raises(KeyboardInterrupt), gpuwatt.cap(210):
        pass
    assert card.cap == 300


def test_a_frozen_daemon_holds_up_one_block_and_gets_no_late_cap(gpuwatt, start_box, monkeypatch):
    daemon, card = start_box("r9700")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        for seconds in (0.1, 3600, 3600):
            monkeypatch.setattr(gpuwatt._cap, "MAX_WAIT_SECONDS", seconds)
            with gpuwatt.cap(210) as cap:
                assert cap.watts == {}
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not any(thread.name == "gpuwatt-cap" for thread in threading.enumerate()))
    assert card.cap == 300 and daemon.events("lease_taken") == []


def test_several_cards_are_not_capped_on_a_guess(gpuwatt, start_box, monkeypatch, caplog):
    _, *cards = start_box("r9700", "r9700")
    with gpuwatt.cap(210) as cap:
        assert cap.watts == {} and [card.cap for card in cards] == [300, 300] and "gpus=" in caplog.text
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0,1")
    with gpuwatt.cap(210):
        assert [card.cap for card in cards] == [210, 210]


def test_a_strict_cap_raises_and_holds_no_card(gpuwatt, start_box, caplog):
    daemon, free, taken = start_box("r9700", "r9700")
    daemon.post("/gpus/1/leases", {"watts": 250, "holder": "another", "ttl_seconds": 60}).expect(201)

    def refusal(watts, **options):
        with pytest.raises(gpuwatt.CapError) as raised, gpuwatt.cap(watts, strict=True, **options):
            pytest.fail("the block was entered")
        assert (free.cap, taken.cap) == (300, 250)
        return str(raised.value)

    assert "210" in refusal(100, gpus=0)
    assert taken.id in refusal(220, gpus=[0, 1])
    assert "gpus=" in refusal(220)
    daemon.kill()
    assert "no daemon answers" in refusal(220, gpus=0)
    assert caplog.messages == []
