"""The files under /control, through which a test drives a card and learns what really happened."""
import errno
import json
import time
from functools import partial

from .card import Card
from .errors import error
from .files import Access, File


def control_files(card: Card) -> dict[str, File]:
    return {
        "load": File(card, lambda: card.chip.load_percent, partial(set_load, card), Access.CONTROL),
        "ambient": File(card, lambda: card.chip.ambient_celsius, partial(set_ambient, card), Access.CONTROL),
        "event": File(card, lambda: "", partial(apply_event, card), Access.CONTROL),
        "truth": File(card, lambda: json.dumps(truth(card)), None, Access.CONTROL),
    }


def set_load(card: Card, text: str) -> None:
    if not 0 <= int(text) <= 100:
        raise error(errno.EINVAL)
    card.chip.load_percent = int(text)
    if card.chip.load_percent:
        card.wake()


def set_ambient(card: Card, text: str) -> None:
    card.chip.ambient_celsius = float(text)


def apply_event(card: Card, text: str) -> None:
    clocks = card.chip.clocks
    match text.split():
        case ["reset"]:
            card.reset()
        case ["resume"]:
            card.resume()
        case ["unbind"]:
            card.unbind()
        case ["rebind"]:
            card.rebind()
        case ["move", bus]:
            card.pci_bus = int(bus, 16)
            card.rebind()
        case ["deny-device"]:
            card.denied_by_cgroup = True
        case ["hang"]:
            card.answering.clear()
        case ["unhang"]:
            card.answering.set()
        case ["reject-writes"]:
            card.rejects_writes = True
        case ["accept-writes"]:
            card.rejects_writes = card.rejects_commits = False
        case ["ignore-cap"]:
            card.chip.ignores_cap = True
        case ["pegged", "on" | "off" as state]:
            card.chip.pegged = state == "on"
        case ["memory-sensor", "follows" | "stuck" as state]:
            card.chip.memory_follows_speed = state == "follows"
        case ["work-exponent", exponent]:
            card.chip.work_exponent = float(exponent)
        case ["range", min_watts, max_watts]:
            card.set_range(int(min_watts), int(max_watts))
        case ["blank", name]:
            card.blank_files.add(name)
        case ["fail", name, code] if hasattr(errno, code):
            card.errno_by_file[name] = getattr(errno, code)
        case ["process", pid, vram_bytes]:
            card.vram_bytes_by_pid[pid] = int(vram_bytes)
            card.wake()
        case ["exit", pid]:
            card.vram_bytes_by_pid.pop(pid, None)
            card.used_at = time.monotonic()
        case ["work", work] if clocks and work in clocks.model.curves:
            clocks.work = work
        case ["ignore-commit"] if clocks:
            clocks.table.commits_to_ignore = 1
        case ["ignore-commit", count] if clocks:
            clocks.table.commits_to_ignore = int(count)
        case ["reject-commits"]:
            card.rejects_commits = True
        case ["hang-commit"]:
            card.hangs_at_commit = True
        case ["lose-at-wake"] if clocks:
            clocks.loses_table_at_wake = True
        case ["foreign", "level" | "table" | "fan_curve" as target, *words] if clocks:
            for command in " ".join(words).split(";"):
                getattr(clocks, f"write_{target}")(command)
        case ["stable-pstate"] if clocks:
            clocks.write_level("profile_standard")
            clocks.write_level("auto")
        case _:
            raise error(errno.EINVAL)


def truth(card: Card) -> dict[str, object]:
    chip = card.chip
    values: dict[str, object] = {
        "address": card.address,
        "cap_watts": chip.cap_watts,
        "power_watts": chip.power_watts,
        "junction_celsius": chip.celsius(2),
        "energy_joules": chip.energy_joules,
        "work": chip.work,
        "speed": chip.speed,
        "unique_id": card.unique_id,
        "asleep": chip.asleep,
        "wakeups": card.wakeups,
        "sensor_reads": card.sensor_reads,
        "slow_reads": card.slow_reads,
        "writes": card.cap_writes,
    }
    if chip.clocks:
        values |= {
            "clock_mhz": chip.core_mhz,
            "clock_limit_mhz": chip.clocks.limit_mhz,
            "level": chip.clocks.level,
            "voltage_offset_mv": chip.clocks.table.in_force["mv"],
            "has_fan_curve": chip.clocks.table.in_force["fan.C0"] != 0,
            "table_is_stock": chip.clocks.table.staged == chip.clocks.table.committed == chip.clocks.table.stock,
            "clock_writes": card.clock_writes,
        }
    return values
