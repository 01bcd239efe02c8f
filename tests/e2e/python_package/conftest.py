"""Fixtures for the tests of python/."""
import importlib
import os
import sys

import pytest
from harness import ROOT


@pytest.fixture
def gpuwatt(monkeypatch, tmp_path):
    """The package, imported afresh, and pointed at a socket where nothing listens."""
    for name in list(os.environ):
        if name.endswith("_VISIBLE_DEVICES") or name in ("LOCAL_RANK", "WORLD_SIZE", "GPUWATT_CA_FILE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GPUWATT_SOCKET", str(tmp_path / "none"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.syspath_prepend(ROOT / "python")
    for name in [name for name in sys.modules if name.split(".")[0] == "gpuwatt"]:
        del sys.modules[name]
    package = importlib.import_module("gpuwatt")
    monkeypatch.setattr(package._gpus, "ROOT", tmp_path / "root")
    for module in (package._measurement, package._cap):
        monkeypatch.setattr(module, "MAX_WAIT_SECONDS", 30)  # The machine may be busy.
    monkeypatch.setattr(package._lease, "RENEW_SECONDS", 0.2)
    return package


@pytest.fixture
def start_box(start_driver, start_daemon, monkeypatch, gpuwatt):
    """The driver model under a daemon that the package finds. The first card is at full load."""
    def start(*models, **flags):
        driver = start_driver(*models)
        driver.cards[0].set("load", 100)
        daemon = start_daemon(driver.root, **flags)
        monkeypatch.setenv("GPUWATT_SOCKET", str(daemon.socket))
        return daemon, *driver.cards

    return start
