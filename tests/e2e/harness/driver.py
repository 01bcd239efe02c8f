"""Runs tests/fakes/fake_amdgpu, the FUSE model of the driver."""
import json
import os
import subprocess
import sys

from .daemon import ROOT
from .waiting import wait_for


class DriverCard:
    def __init__(self, control):
        self.control = control
        self.id = self.truth["address"]

    @property
    def truth(self):
        return json.loads((self.control / "truth").read_text())

    @property
    def cap(self):
        return self.truth["cap_watts"]

    def set(self, name, value):
        """`name` is load, ambient or event."""
        (self.control / name).write_text(str(value))

    def event(self, text):
        self.set("event", text)


class Driver:
    def __init__(self, root, models, asleep_reads="ebusy"):
        self.root = root
        root.mkdir()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "fake_amdgpu", root, *models, "--asleep-reads", asleep_reads],
            cwd=ROOT / "tests/fakes")
        wait_for(lambda: os.path.ismount(root) or self.process.poll() is not None, "the mount")
        assert self.process.poll() is None, "the model of the driver did not start: see its stderr"
        self.cards = [DriverCard(root / f"control/{slot}") for slot in range(len(models))]

    def stop(self):
        self.process.kill()
        self.process.wait()
        subprocess.run(["fusermount3", "-uz", self.root], check=False)
