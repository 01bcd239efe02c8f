"""gpuwattd --demo: a simulated card behind the real collector."""
import pytest
from harness import holds_for_samples, wait_for


@pytest.fixture
def demo(start_daemon):
    daemon = start_daemon(demo=True)
    wait_for(lambda: [gpu for gpu in daemon.get("/gpus")["gpus"] if gpu["sample"]["time"]], "the first sample")
    return daemon


def sample_at(daemon, watts, busy_percent=None):
    def matching():
        sample = daemon.gpu()["sample"]
        return sample["power_watts"] == watts and busy_percent in (None, sample["busy_percent"]) and sample

    return wait_for(matching, f"a draw of {watts} W")


def test_the_card_is_labelled_as_simulated_and_never_lacks_a_value(demo):
    gpu, = demo.get("/gpus")["gpus"]
    assert (gpu["name"], gpu["simulated"], gpu["architecture"]) == ("AMD Radeon AI PRO R9700", True, "gfx1201")
    assert [gpu["power_cap"][key] for key in ("min_watts", "max_watts", "settable")] == [210, 300, True]
    assert demo.metric("gpu_info", simulated="true") == 1

    def unknown_values():
        sample = demo.gpu()["sample"]
        return {key for key, value in {**sample, **sample["temperature_celsius"]}.items() if value is None}

    not_on_this_card = {"vram_reserved_bytes", "gtt_used_bytes", "gtt_total_bytes", "energy_joules"}
    holds_for_samples(demo, lambda: unknown_values() <= not_on_this_card, count=10)


def test_power_follows_a_cap_that_outlives_a_restart(demo):
    demo.set_cap(209).expect(422, "out_of_range")
    demo.set_cap(210).expect(200)
    sample_at(demo, 210)
    demo.restart()
    wait_for(lambda: demo.get("/gpus")["gpus"], "the card")
    sample_at(demo, 210)
    demo.delete("/gpus/0/power-cap").expect(200)
    sample_at(demo, 300)


def test_a_lease_brings_full_load_and_a_clock_that_follows_the_cap(demo):
    clocks = {}
    for watts in (300, 210):
        lease = demo.post("/gpus/0/leases", {"watts": watts, "ttl_seconds": 120, "holder": "test"}).expect(201)
        sample_at(demo, watts, busy_percent=100)
        # The files of one step are not swapped in all at once.
        holds_for_samples(demo, lambda: demo.gpu()["sample"]["power_watts"] == watts, count=3)
        clocks[watts] = demo.gpu()["sample"]["core_clock_mhz"]
        demo.delete(f"/leases/{lease['id']}")
    assert clocks[300] / clocks[210] == pytest.approx(1.11, abs=0.005)
