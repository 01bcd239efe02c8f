"""Which of the daemon's cards this process uses."""
from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Union

from ._client import Json
from ._errors import Error

GpuNames = Union[int, str, Iterable[Union[int, str]], None]

ROCR, HIP, CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
ADVICE = "name the cards with gpus="
ROOT = Path("/")


@dataclass(frozen=True)
class Choice:
    ids: tuple[str, ...]
    note: str = ""  # Says so if the cards were a guess.


@dataclass(frozen=True)
class Wanted:
    """The user's wish, with the environment as it was at the time."""

    names: tuple[str, ...] | None
    variables: Mapping[str, str]
    local_rank: int | None  # Set if the process is one of several, and should take one card alone.
    devices: tuple[int, ...]  # The runtime's numbers of the cards that a trainer says it uses.

    @staticmethod
    def now(gpus: GpuNames, all_ranks: bool = False, devices: Iterable[int] = ()) -> Wanted:
        if isinstance(gpus, (int, str)):
            gpus = str(gpus).split(",")
        rank = os.environ.get("LOCAL_RANK", "")
        ranked = not all_ranks and rank.isdecimal() and os.environ.get("WORLD_SIZE", "1") != "1"
        return Wanted(None if gpus is None else tuple(str(name).strip().lower() for name in gpus),
                      {name: os.environ[name] for name in (ROCR, HIP, CUDA, "CUDA_DEVICE_ORDER") if name in os.environ},
                      int(rank) if ranked else None, tuple(devices))

    def choose(self, gpus: list[Json]) -> Choice:
        if self.names is not None:
            return Choice(named(self.names, gpus))
        if self.devices:
            ids = tuple(gpu for number, gpu in enumerate(self._visible(gpus)) if number in self.devices)
            if not ids:
                raise Error(f"the daemon has no card for the trainer's devices {list(self.devices)}: {ADVICE}")
            return Choice(ids)
        if self.local_rank is not None:
            ids = self._visible(gpus)
            return Choice((ids[self.local_rank % len(ids)],))
        if self.variables.keys() & {ROCR, HIP, CUDA}:
            return Choice(self._visible(gpus))
        ids = tuple(gpu["id"] for gpu in accessible(gpus) if not gpu["integrated"])
        if not ids:
            raise Error(f"the daemon has no discrete card: {ADVICE}")
        note = f"nothing says which cards this job uses, so all {len(ids)} are taken: set {HIP}, or {ADVICE}"
        return Choice(ids, note if len(ids) > 1 else "")

    def _visible(self, gpus: list[Json]) -> tuple[str, ...]:
        """The cards that the GPU runtime offers this process, in its order."""
        vendor = self._vendor(gpus)
        cards = accessible(in_runtime_order([gpu for gpu in gpus if gpu["vendor"] == vendor]))
        if vendor == "nvidia":
            self._check_cuda_order(cards)
            cards = filter_as_cuda(self.variables.get(CUDA), cards)
        else:
            cards = filter_as_rocr(self.variables.get(ROCR), cards)
            cards = filter_as_hip(self.variables.get(HIP, self.variables.get(CUDA)), cards)
        if not cards:
            given = " ".join(f"{name}={value!r}" for name, value in self.variables.items())
            raise Error(f"none of the daemon's cards is visible with {given or 'this environment'}")
        return tuple(gpu["id"] for gpu in cards)

    def _vendor(self, gpus: list[Json]) -> str:
        vendors = {gpu["vendor"] for gpu in gpus if not gpu["integrated"]}
        if not {"amd", "nvidia"} <= vendors:
            return "nvidia" if "nvidia" in vendors else "amd"
        torch_version = getattr(sys.modules.get("torch"), "version", None)
        if torch_version:
            return "amd" if getattr(torch_version, "hip", None) else "nvidia"
        if CUDA not in self.variables and self.variables.keys() & {ROCR, HIP}:
            return "amd"
        raise Error(f"this job may use either the AMD or the NVIDIA cards: {ADVICE}")

    def _check_cuda_order(self, cards: list[Json]) -> None:
        by_uuid = self.variables.get(CUDA, "").startswith("GPU-")
        by_bus = self.variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
        if len({gpu["name"] for gpu in cards}) > 1 and not by_uuid and not by_bus:
            raise Error(f"CUDA numbers unlike cards by their speed: set CUDA_DEVICE_ORDER=PCI_BUS_ID, or {ADVICE}")


def named(names: Iterable[str], gpus: list[Json]) -> tuple[str, ...]:
    ids = {str(name).lower(): gpu["id"] for gpu in gpus for name in (gpu["index"], gpu["id"])}
    if not names or not ids.keys() >= set(names):
        known = ", ".join(f"{gpu['index']} ({gpu['id']})" for gpu in gpus) or "none"
        raise Error(f"gpus={list(names)} does not name cards that the daemon has, which are {known}")
    return tuple(dict.fromkeys(ids[name] for name in names))


def in_runtime_order(gpus: list[Json]) -> list[Json]:
    numbered = sorted((gpu for gpu in gpus if gpu["runtime_index"] is not None), key=itemgetter("runtime_index"))
    if any(gpu["runtime_index"] != position for position, gpu in enumerate(numbered)):
        raise Error(f"the runtime's numbers are not one for each card, as with partitions: {ADVICE}")
    return numbered or gpus


def accessible(gpus: list[Json]) -> list[Json]:
    """Leaves out the cards that a container or Slurm's cgroup hides, which the runtimes skip when they count."""
    return [gpu for gpu in gpus if not is_hidden(gpu)] or gpus


def is_hidden(gpu: Json) -> bool:
    address = gpu["pci_address"]
    if gpu["vendor"] == "nvidia":
        texts = (file.read_text() for file in ROOT.glob(f"proc/driver/nvidia/gpus/{address}/information"))
        nodes = [f"nvidia{minor}" for text in texts for minor in re.findall(r"Device Minor:\s*(\d+)", text)]
    else:
        nodes = [f"dri/{node.name}" for node in ROOT.glob(f"sys/bus/pci/devices/{address}/drm/renderD*")]
    # Opening the node would wake the card.
    return any(not os.access(ROOT / "dev" / node, os.R_OK | os.W_OK) for node in nodes)


def find(entry: str, cards: list[Json], first_match: bool) -> Json | None:
    """By its position, or by a start of its UUID."""
    if re.fullmatch("[0-9]{1,9}", entry):
        return cards[int(entry)] if int(entry) < len(cards) else None
    matches = [gpu for gpu in cards if entry.startswith("GPU-") and (gpu["uuid"] or "").startswith(entry)]
    return matches[0] if matches and (first_match or (len(matches) == 1 and entry != "GPU-")) else None


def up_to_first_invalid(entries: Iterable[str], cards: list[Json], first_match: bool = False) -> list[Json]:
    found = []
    for entry in entries:
        if (card := find(entry, cards, first_match)) is None:
            break
        found.append(card)
    return found


def repeats(cards: list[Json]) -> list[int]:
    return [position for position, card in enumerate(cards) if card in cards[:position]]


def rocr_entry(text: str) -> str:
    """ROCr reads a number with C's strtol, which takes a sign, hexadecimal and octal."""
    entry = text.strip().lower()
    for pattern, base in (("0x[0-9a-f]{1,99}", 16), ("0[0-7]{0,99}", 8), ("[1-9][0-9]{0,99}", 10)):
        if re.fullmatch(f"[+-]?{pattern}", entry):
            return str(int(entry, base))
    return f"GPU-{entry[4:]}" if entry.startswith("gpu-") else ""


def filter_as_rocr(value: str | None, cards: list[Json]) -> list[Json]:
    """ROCr ignores spaces and case, and stops at a repeat."""
    if value is None:
        return cards
    found = up_to_first_invalid(map(rocr_entry, value.split(",")), cards)
    return found[:min(repeats(found), default=None)]


def filter_as_hip(value: str | None, cards: list[Json]) -> list[Json]:
    """HIP strips quotes, takes the first UUID that fits, stops at a space or a leading zero, and skips a repeat."""
    if value is None:
        return cards
    entries = re.sub(r'^ *"(.*)" *$', r"\1", value).split(",")
    found = up_to_first_invalid(("" if re.match("0.", entry) else entry for entry in entries), cards, first_match=True)
    return [card for position, card in enumerate(found) if position not in repeats(found)]


def filter_as_cuda(value: str | None, cards: list[Json]) -> list[Json]:
    """CUDA ignores spaces, and offers nothing if there is a repeat."""
    if value is None:
        return cards
    found = up_to_first_invalid((entry.strip() for entry in value.split(",")), cards)
    return [] if repeats(found) else found
