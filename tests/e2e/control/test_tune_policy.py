"""The tune policy, curves and savings, on the model of the driver with real processes as the programs."""
import contextlib
import time

import pytest
from harness import holds_for_samples, wait_for
from harness.holders import LiveHolder

TUNE = {"type": "tune", "max_slowdown": 0.05, "settle": "300ms", "measure": "1s"}
DEFAULT_EXPONENT = 0.2926


def slowdown(watts, exponent=DEFAULT_EXPONENT):
    return 1 - (watts / 300) ** exponent


def tuning(daemon):
    return daemon.get("/policies/eco", unix=True)["status"]["tuning"][0]


def held_cap(daemon, card, program):
    def holding():
        status = tuning(daemon)
        return (status["phase"], status["program"], status["cap_watts"]) == ("holding", program, card.cap) and status

    return wait_for(holding, f"a cap for {program}", timeout=120)["cap_watts"]


def post_curve(daemon, program, exponent=DEFAULT_EXPONENT):
    """As a sweep would, on a card whose memory activity follows the speed."""
    points = [{"cap_watts": watts, "speed": 1 - slowdown(watts, exponent), "spread": 0.001, "power_watts": watts,
               "memory_busy_percent": 60 * (1 - slowdown(watts, exponent))} for watts in (300, 270, 240, 210)]
    assert daemon.post("/curves", {"gpu": "0", "program": program, "points": points}).status < 300


@contextlib.contextmanager
def working(card, script, exponent=DEFAULT_EXPONENT):
    card.event(f"work-exponent {exponent}")
    with LiveHolder(card, script) as holder:
        holder.does("work")
        card.set("load", 100)
        yield holder
        card.set("load", 0)


@pytest.fixture
def box(start_driver, start_daemon):
    driver = start_driver("r9700")
    return start_daemon(driver.root, config="price_per_kwh = 0.3", interval="500ms"), driver.cards[0]


def test_an_unwrapped_program_is_tuned_by_its_clock_and_remembered(box, tmp_path):
    daemon, card = box
    assert daemon.cli("policy", "set", "eco", "--tune", "5%", "--settle", "300ms", "--measure", "1s").returncode == 0
    assert (tuning(daemon)["phase"], card.truth["writes"]) == ("waiting", [])
    with working(card, tmp_path / "train.py"):
        cap = held_cap(daemon, card, "train.py")
        assert tuning(daemon)["signal"] == "clock" and 0.025 < slowdown(cap) <= 0.06
        assert len(card.truth["writes"]) <= 8
    wait_for(lambda: card.cap == 300)

    daemon.restart()
    writes = len(card.truth["writes"])
    with working(card, tmp_path / "train.py"):
        assert held_cap(daemon, card, "train.py") == cap and len(card.truth["writes"]) == writes + 1
        curve, = daemon.get("/curves", unix=True)["curves"]
        assert "train.py" in daemon.cli("curves").stdout
        daemon.delete(f"/curves/{curve['id']}").expect(204)
        wait_for(lambda: tuning(daemon)["phase"] == "searching")


def test_it_waits_for_other_policies_and_leases_and_stands_aside_for_a_sweep(box, tmp_path):
    daemon, card = box
    daemon.put("/policies/quiet", {"type": "cap", "watts": 220}).expect(200)
    daemon.put("/policies/eco", TUNE).expect(200)
    with working(card, tmp_path / "train.py"):
        wait_for(lambda: tuning(daemon)["why"]["code"] == "tuning_held_lower")
        lease = daemon.post("/gpus/0/leases", {"watts": 290, "ttl_seconds": 600}).expect(201)["id"]
        daemon.delete("/policies/quiet").expect(204)
        holds_for_samples(daemon, lambda: (card.cap, tuning(daemon)["why"]["code"]) == (290, "tuning_leased"))
        daemon.delete(f"/leases/{lease}").expect(204)
        assert held_cap(daemon, card, "train.py") < 290
        daemon.post("/gpus/0/leases", {"watts": 300, "measuring": True}).expect(201)
        assert card.cap == 300


def test_any_cap_on_a_program_with_a_curve_gives_a_saving(box, tmp_path):
    daemon, card = box
    daemon.set_cap(240).expect(200)
    with working(card, tmp_path / "train.py"):
        wait_for(lambda: daemon.gpu()["working"] and daemon.get("/energy")["total_kwh"])
        assert daemon.get("/energy")["savings"] is None
        post_curve(daemon, "train.py")
        wait_for(lambda: (daemon.get("/energy")["savings"] or {}).get("covered_kwh", 0) > 3e-4)
    report = daemon.get("/energy")
    savings = report["savings"]
    assert savings["estimated"] and savings["covered_kwh"] < report["total_kwh"]
    assert savings["kwh"] / savings["covered_kwh"] == pytest.approx(300 * (1 - slowdown(240)) / 240 - 1, rel=0.1)
    assert savings["seconds_lost"] == pytest.approx(savings["covered_kwh"] * 3.6e6 / 240 * slowdown(240), rel=0.1)
    assert savings["cost"] == pytest.approx(0.3 * savings["kwh"], rel=0.01)
    assert "estimate" in daemon.cli("energy").stdout.lower()


@pytest.mark.slow
def test_three_programs_alternate_under_quiet_hours_and_a_budget(start_driver, start_daemon, tmp_path):
    """A day in which each turn lasts seconds instead of hours."""
    driver = start_driver("r9700+noisy", "r9700")
    card, daemon = driver.cards[0], start_daemon(driver.root, interval="500ms")
    exponents = {"train.py": DEFAULT_EXPONENT, "render.py": 0.6, "serve.py": 0.1}
    post_curve(daemon, None)
    daemon.put("/policies/supply", {"type": "budget", "watts": 520}).expect(200)
    daemon.put("/policies/eco", {**TUNE, "settle": "2s", "measure": "3s"}).expect(200)
    caps, true_joules, covered = {}, 0, None
    for turn, (program, exponent) in enumerate([*exponents.items()] * 3):
        quiet = turn // 3 == 1
        daemon.put("/policies/quiet", {"type": "cap", "watts": 230, "enabled": quiet}).expect(200)
        with working(card, tmp_path / program, exponent):
            if turn < 3:
                caps[program] = held_cap(daemon, card, program)
                continue
            cap = min(caps[program], 230) if quiet else caps[program]
            wait_for(lambda: tuning(daemon)["program"] == program and card.cap == cap)
            assert card.cap + driver.cards[1].cap <= 520
            before, began = daemon.get("/energy")["savings"], time.monotonic()
            holds_for_samples(daemon, lambda: card.cap == cap, count=16)
            true_joules += (time.monotonic() - began) * (300 * (1 - slowdown(cap, exponent)) - cap)
            covered = (covered or 0) + (daemon.get("/energy")["savings"]["kwh"] - before["kwh"]) * 3.6e6
    print(caps, {name: f"{slowdown(caps[name], exponents[name]):.1%}" for name in caps}, covered, true_joules)
    assert caps["serve.py"] == 210 < caps["train.py"] < caps["render.py"]
    assert all(slowdown(caps[name], exponent) <= 0.07 for name, exponent in exponents.items())
    assert covered == pytest.approx(true_joules, rel=0.1)
