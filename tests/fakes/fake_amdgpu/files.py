"""A card's files: those of its PCI device, of its hwmon folder, and of KFD."""
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from .card import AUTOSUSPEND_SECONDS, Card
from .models import GIB

Reader = Callable[[], object]
Writer = Callable[[str], None]
Value = TypeVar("Value")


class Access(Enum):
    CACHED = auto()  # The driver answers from memory.
    FIRMWARE = auto()  # It asks the card, which may be asleep, resetting or hung.
    SLOW = auto()  # It takes a second.
    DEVICE = auto()  # The reader's device cgroup must allow the card.
    CONTROL = auto()  # It outlives an unbind.


@dataclass(frozen=True)
class File:
    card: Card
    read: Reader
    write: Writer | None = None
    access: Access = Access.CACHED


def under(folder: str, entries: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{folder}/{name}": entry for name, entry in entries.items()}


def constants(card: Card, values: Mapping[str, object], access: Access = Access.CACHED) -> dict[str, File]:
    return {name: File(card, partial(str, value), None, access) for name, value in values.items()}


def sensors(card: Card, readers: Mapping[str, Reader]) -> dict[str, File]:
    return {name: File(card, read, None, Access.FIRMWARE) for name, read in readers.items()}


def device_files(card: Card) -> dict[str, File]:
    files = pci_files(card) | memory_files(card) | clock_files(card)
    files |= under(f"hwmon/hwmon{card.hwmon_number}", hwmon_files(card) | cap_files(card))
    return {path: file for path, file in files.items() if not path.rpartition("/")[2].startswith(card.model.lacks)}


def pci_files(card: Card) -> dict[str, File]:
    model, chip, drm = card.model, card.chip, f"card{card.drm_number}"
    vendor, device = model.pci_id.lower().split(":")
    return constants(card, {
        "uevent": f"DRIVER={model.driver}\nPCI_CLASS=30000\nPCI_ID={model.pci_id}\nPCI_SLOT_NAME={card.address}",
        "vendor": f"0x{vendor}",
        "device": f"0x{device}",
        "class": "0x030000",
        "revision": "0xc0",
        "unique_id": card.unique_id,
        "vbios_version": "113-FAKE-000",
        "power/autosuspend_delay_ms": AUTOSUSPEND_SECONDS * 1000,
        f"drm/{drm}/dev": f"226:{card.drm_number}",
        f"drm/renderD{card.render_number}/dev": f"226:{card.render_number}",
        f"drm/{drm}/{drm}-DP-1/status": "disconnected" if card.headless else "connected",
    }) | sensors(card, {
        "gpu_busy_percent": chip.sensed_busy_percent,
        "mem_busy_percent": chip.sensed_memory_busy_percent,
    }) | {
        "power/runtime_status": File(card, lambda: "suspended" if chip.asleep else "active"),
        "power/control": File(card, lambda: card.power_control, card.write_power_control),
        "pcie_bw": File(card, lambda: "0 0 256", None, Access.SLOW),
    }


def memory_files(card: Card) -> dict[str, File]:
    def used_bytes(total_bytes: int) -> int:
        return min(total_bytes, (60 << 20) + sum(card.vram_bytes_by_pid.values()))

    files = {}
    for pool, total_bytes in {"vram": card.model.vram_bytes, "vis_vram": card.model.vram_bytes,
                              "gtt": 16 * GIB}.items():
        files[f"mem_info_{pool}_total"] = File(card, partial(str, total_bytes))
        files[f"mem_info_{pool}_used"] = File(card, partial(used_bytes, total_bytes))
    return files


def hwmon_files(card: Card) -> dict[str, File]:
    def millidegrees(sensor: int) -> int:
        return round(chip.celsius(sensor)) * 1000

    model, chip = card.model, card.chip
    files = constants(card, {
        "name": model.driver,
        "power1_label": "PPT",
        "freq1_label": "sclk",
        "freq2_label": "mclk",
        "in0_label": "vddgfx",
    }) | sensors(card, {
        model.power_file: lambda: chip.sensed_watts() * 10**6,
        "freq1_input": lambda: chip.sensed_mhz() * 10**6,
        "freq2_input": lambda: (1258 if chip.load_percent else 96) * 10**6,
        "in0_input": lambda: chip.core_millivolts,
        "fan1_input": lambda: chip.fan_rpm,
    })
    for sensor in model.temperature_sensors:
        label = ("edge", "junction", "mem")[sensor - 1]
        files |= constants(card, {f"temp{sensor}_label": label, f"temp{sensor}_crit": 110000})
        files |= sensors(card, {f"temp{sensor}_input": partial(millidegrees, sensor)})
    return files


def cap_files(card: Card) -> dict[str, File]:
    if not card.model.caps_watts:
        return {}
    chip = card.chip
    return sensors(card, {
        "power1_cap_min": lambda: chip.min_watts * 10**6,
        "power1_cap_max": lambda: chip.max_watts * 10**6,
        "power1_cap_default": lambda: chip.default_watts * 10**6,
    }) | {"power1_cap": File(card, lambda: chip.cap_watts * 10**6, card.write_cap, Access.FIRMWARE)}


def clock_files(card: Card) -> dict[str, File]:
    def writable(name: str, read: Reader, write: Writer) -> dict[str, File]:
        return {name: File(card, read, partial(card.write_clock_file, name, write), Access.FIRMWARE)}

    if not card.chip.clocks:
        return sensors(card, {"power_dpm_force_performance_level": lambda: "auto"})
    clocks = card.chip.clocks
    files = writable("power_dpm_force_performance_level", lambda: clocks.level, clocks.write_level)
    files |= writable("pp_dpm_sclk", lambda: clocks.mask_text(card.chip.core_mhz, not card.chip.load_percent),
                      clocks.write_mask)
    if clocks.has_overdrive:
        files |= writable("pp_od_clk_voltage", clocks.table.text, clocks.write_table)
    if clocks.has_fan_curve:
        files |= writable("gpu_od/fan_ctrl/fan_curve", clocks.table.fan_curve_text, clocks.write_fan_curve)
    return files


def kfd_files(card: Card) -> dict[str, File]:
    gpu_id, node = 40000 + 137 * card.slot, card.slot + 1
    properties = {
        "cpu_cores_count": 0, "simd_count": 128, "vendor_id": 4098, "device_id": int(card.model.pci_id[5:], 16),
        "location_id": card.pci_bus << 8, "domain": card.pci_domain, "drm_render_minor": card.render_number,
        "hive_id": 0, "array_count": 8, "simd_arrays_per_engine": 2, "cu_per_simd_array": 8}
    link = {"type": 2, "node_from": node, "node_to": 0, "weight": 20, "min_bandwidth": 312, "max_bandwidth": 64000}
    topology = {"gpu_id": gpu_id, "name": "ip discovery", "properties": kfd_table(properties),
                "io_links/0/properties": kfd_table(link)}
    processes = {f"proc/{pid}/vram_{gpu_id}": vram_bytes for pid, vram_bytes in card.vram_bytes_by_pid.items()}
    return constants(card, under(f"topology/nodes/{node}", topology), Access.DEVICE) | constants(card, processes)


def kfd_table(values: Mapping[str, int]) -> str:
    return "\n".join(f"{key} {value}" for key, value in values.items())
