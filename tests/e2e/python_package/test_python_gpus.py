"""The cards that the Python package takes: those that ROCr, HIP or CUDA would offer."""
import json

import pytest
from harness import ROOT

TABLE = json.loads((ROOT / "tests/tables/visible_devices.json").read_text())


def gpu(index, runtime_index, vendor="amd", **more):
    return {"id": "abcd"[index], "index": index, "runtime_index": runtime_index, "vendor": vendor, "name": "card",
            "integrated": False, "uuid": f"GPU-5f{index}e", "pci_address": f"0000:0{index}:00.0", **more}


AMD = [gpu(0, 1), gpu(1, 0), gpu(2, 2), gpu(3, 3, integrated=True)]
NVIDIA = [gpu(0, 0, integrated=True), gpu(1, 0, "nvidia"), gpu(2, 1, "nvidia")]


@pytest.fixture
def choose(gpuwatt, monkeypatch):
    def choose(gpus, names=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name + "_VISIBLE_DEVICES" * ("_" not in name), value)
        try:
            return "".join(gpuwatt._gpus.Wanted.now(names).choose(gpus).ids)
        except gpuwatt._errors.Error as error:
            return f"error: {error}"

    return choose


@pytest.mark.parametrize("case", TABLE["cases"], ids=lambda case: case["about"])
def test_the_table_that_the_command_follows_too(choose, case):
    chosen = choose(TABLE["boxes"][case["box"]], **case["variables"])
    assert chosen.startswith("error") if case["visible"] is None else chosen == "".join(case["visible"])


@pytest.mark.parametrize("gpus, variables, expected", [
    (AMD, {}, "abc"),
    (AMD, {"LOCAL_RANK": "1", "WORLD_SIZE": "2", "HIP": "0,2"}, "c"),
    (AMD, {"LOCAL_RANK": "1", "WORLD_SIZE": "2", "ROCR": "1"}, "a"),
    (AMD, {"LOCAL_RANK": "0", "WORLD_SIZE": "1", "HIP": "0,2"}, "bc"),
])
def test_ranks_and_no_variable(choose, gpus, variables, expected):
    assert choose(gpus, **variables) == expected


@pytest.mark.parametrize("gpus, variables, cause", [
    (AMD, {"HIP": "", "CUDA": "0"}, "HIP_VISIBLE_DEVICES=''"),
    (AMD, {"ROCR": "1", "CUDA": "1"}, "none of the daemon's cards"),
    (AMD, {"ROCR": "GPU-5f"}, "none of the daemon's cards"),
    (AMD, {"HIP": "9" * 5000}, "none of the daemon's cards"),
    (NVIDIA, {"CUDA": "0,0"}, "none of the daemon's cards"),
    (NVIDIA, {"CUDA": "MIG-5f1e"}, "none of the daemon's cards"),
    ([gpu(0, 0), gpu(1, 8)], {"HIP": "1"}, "partitions"),
    ([gpu(0, 0), gpu(1, 0, "nvidia")], {"CUDA": "0"}, "either"),
    ([gpu(0, 0, "nvidia"), gpu(1, 1, "nvidia", name="other")], {"CUDA": "0"}, "PCI_BUS_ID"),
    ([gpu(0, 0, integrated=True)], {}, "no discrete card"),
])
def test_a_doubtful_choice_is_not_made(choose, gpus, variables, cause):
    assert cause in choose(gpus, **variables)


def test_named_cards_go_by_the_daemons_numbers(choose):
    assert [choose(AMD, names, HIP="2") for names in (0, "0, B", [3, "d"])] == ["a", "ab", "d"]
    assert choose(AMD, []).startswith("error")


def test_numbers_skip_the_cards_that_a_container_hides(gpuwatt, choose):
    root = gpuwatt._gpus.ROOT
    for index in range(4):
        (root / f"sys/bus/pci/devices/0000:0{index}:00.0/drm/renderD{128 + index}").mkdir(parents=True)
    (root / "dev/dri").mkdir(parents=True)
    (root / "dev/dri/renderD130").touch()
    assert choose(AMD) == choose(AMD, ROCR="0") == "c"
