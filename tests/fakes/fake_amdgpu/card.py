"""What the driver does for one card: binding, runtime suspend, resets, and taking or refusing writes."""
import errno
import random
import re
import threading
import time
from collections.abc import Callable

from .clocks import Clocks
from .errors import error
from .models import Spec
from .physics import Chip

AUTOSUSPEND_SECONDS = 5
RESET_SECONDS = 2
UNCAPPED_WATTS = (0, 45, 45)  # What bounds the power of a card that has no cap.

Write = dict[str, object]


class Card:
    def __init__(self, spec: Spec, slot: int, asleep_reads: str, serial: int) -> None:
        self.model, self.slot, self.asleep_reads = spec.model, slot, asleep_reads
        self.unique_id = f"{int(self.model.pci_id[5:], 16):04x}5eed{serial:08x}" if serial else ""
        self.headless = "headless" in spec.options
        minimum, default, maximum = self.model.caps_watts or UNCAPPED_WATTS
        self.chip = Chip(minimum, default, maximum, default, Clocks(spec.clocks, spec.options) if spec.clocks else None,
                         random.Random(slot) if "noisy" in spec.options else None)

        self.pci_domain, self.pci_bus = slot // 64, 3 + 4 * (slot % 64)
        self.drm_number, self.hwmon_number, self.render_number = 1 + 8 * slot, 3 + slot, 128 + slot
        self.bound = True
        self.binding = 0  # A file that was opened under another binding is dead.

        self.power_control = "auto"
        self.advanced_at = self.used_at = time.monotonic()
        self.resetting_until = 0.0
        self.vram_bytes_by_pid: dict[str, int] = {}

        # Faults that a test injects.
        self.rejects_writes = self.rejects_commits = self.hangs_at_commit = self.denied_by_cgroup = False
        self.blank_files: set[str] = set()
        self.errno_by_file: dict[str, int] = {}
        self.answering = threading.Event()
        self.answering.set()

        # What a test can check afterwards.
        self.wakeups = self.sensor_reads = self.slow_reads = 0
        self.cap_writes: list[Write] = []
        self.clock_writes: list[Write] = []

    @property
    def address(self) -> str:
        return f"{self.pci_domain:04x}:{self.pci_bus:02x}:00.0"

    def advance(self) -> None:
        """Brings the card to the present. It is called before every read and write."""
        now = time.monotonic()
        self.chip.advance(now - self.advanced_at)
        self.advanced_at = now
        if self.chip.load_percent or self.power_control == "on":
            self.used_at = now
        elif self.headless and not self.vram_bytes_by_pid and now - self.used_at > AUTOSUSPEND_SECONDS:
            self.chip.asleep = True

    def wake(self) -> None:
        if self.chip.asleep:
            self.resume()
        self.used_at = time.monotonic()

    def wake_for_access(self) -> None:
        """As wake(), but the user of sysfs is to blame, and so it counts."""
        self.wakeups += self.chip.asleep
        self.wake()

    def resume(self) -> None:
        self.chip.asleep, self.used_at = False, time.monotonic()
        if self.model.forgets_on_resume:
            self.chip.cap_watts = self.chip.default_watts
        if self.chip.clocks:
            self.chip.clocks.resume()

    def restore_defaults(self) -> None:
        self.wake()
        self.chip.cap_watts = self.chip.default_watts
        if self.chip.clocks:
            self.chip.clocks.reset()

    def reset(self) -> None:
        self.restore_defaults()
        self.resetting_until = time.monotonic() + RESET_SECONDS

    def unbind(self) -> None:
        self.bound = False
        self.binding += 1

    def rebind(self) -> None:
        self.restore_defaults()
        if self.chip.clocks:
            self.chip.clocks.level = "auto"
        self.blank_files.clear()
        self.errno_by_file.clear()
        self.bound = True
        self.binding += 1
        self.drm_number += 100
        self.hwmon_number += 20

    def set_range(self, min_watts: int, max_watts: int) -> None:
        _, default_watts, _ = self.model.caps_watts or UNCAPPED_WATTS
        self.chip.min_watts, self.chip.max_watts = min_watts, max_watts
        self.chip.default_watts = self.chip.cap_watts = min(max(default_watts, min_watts), max_watts)

    def reach_firmware(self, writing: bool = False) -> None:
        if time.monotonic() < self.resetting_until:
            raise error(errno.EBUSY if self.asleep_reads == "ebusy" else errno.EPERM)
        if self.chip.asleep and not writing and self.asleep_reads != "wake":
            raise error(getattr(errno, self.asleep_reads.upper()))
        self.wake_for_access()

    def write_cap(self, text: str) -> None:
        record: Write = {"time": time.time(), "text": text, "accepted": False}
        self.cap_writes.append(record)
        if not re.fullmatch(r"\+?[0-9]+\n?", text):
            raise error(errno.EINVAL)
        if int(text) >= 1 << 32:
            raise error(errno.ERANGE)
        self.reach_firmware(writing=True)
        watts = int(text) // 10**6
        if self.rejects_writes:
            raise error(errno.EIO)
        if not self.chip.min_watts <= watts <= self.chip.max_watts:
            raise error(errno.EINVAL)
        if self.chip.clocks and max(watts, self.chip.cap_watts) > self.chip.default_watts:
            self.chip.clocks.cross_overdrive_cap()
        # Zero restores the default on the older cards, and changes nothing on the others.
        if watts or self.model.forgets_on_resume:
            self.chip.cap_watts = watts or self.chip.default_watts
        record["accepted"] = True

    def write_clock_file(self, name: str, apply: Callable[[str], None], text: str) -> None:
        record: Write = {"time": time.time(), "file": name, "text": text, "accepted": False}
        self.clock_writes.append(record)
        self.reach_firmware(writing=True)
        if self.rejects_writes or (self.rejects_commits and text.strip() == "c"):
            raise error(errno.EINVAL)
        apply(text)
        record["accepted"] = True

    def write_power_control(self, text: str) -> None:
        if text.strip() not in ("on", "auto"):
            raise error(errno.EINVAL)
        self.power_control = text.strip()
        if self.power_control == "on":
            self.wake_for_access()
