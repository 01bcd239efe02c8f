"""The overdrive table, pp_od_clk_voltage, and the fan curve that RDNA3 and RDNA4 keep in the same table."""
import errno
import re

from .errors import error
from .models import ClockModel, Family

FAN_POINTS = 5
TOP_OF_RANGE_MHZ = 5000

Table = dict[str, int]


def feature_of(key: str) -> str:
    return key.partition(".")[0]


def integer(text: str, minimum: int, maximum: int) -> int:
    if not re.fullmatch(r"-?[0-9]+", text) or not minimum <= int(text) <= maximum:
        raise error(errno.EINVAL)
    return int(text)


class Overdrive:
    """The table is held three times: staged (what a read shows), committed, and in force in the firmware."""

    def __init__(self, model: ClockModel, old_driver: bool) -> None:
        self.model, self.family, self.old_driver = model, model.family, old_driver
        self.stock: Table = {"sclk.min": model.bottom_mhz, "mv": 0,
                             "sclk.max": 0 if self.family is Family.RDNA4 else model.top_mhz}
        self.stock |= {f"fan.{unit}{point}": 0 for point in range(FAN_POINTS) for unit in "C%"}
        self.commits_to_ignore = 0
        self.uploads = 0
        self.reset()

    def reset(self) -> None:
        self.staged, self.committed, self.in_force = dict(self.stock), dict(self.stock), dict(self.stock)
        self.edited: set[str] = set()

    def lose_at_wake(self) -> None:
        """The driver still believes in its committed copy, so committing the same values again sends nothing."""
        self.staged, self.in_force = dict(self.stock), dict(self.stock)

    @property
    def ceiling_mhz(self) -> int:
        return self.in_force["sclk.max"] + (self.model.top_mhz if self.family is Family.RDNA4 else 0)

    def write(self, text: str) -> None:
        offset, apu = self.family is Family.RDNA4, self.family is Family.APU
        match text.split():
            case ["s", "1", mhz] if offset and self.old_driver:
                self.stage("sclk.max", integer(mhz, -500, 1000))
            case ["s", mhz] if offset and not self.old_driver:
                self.stage("sclk.max", integer(mhz, -500, 1000))
            case ["s", "0" | "1" as row, mhz] if not offset:
                self.stage_clock("sclk.max" if row == "1" else "sclk.min", mhz)
            case ["vo", mv] if not apu:
                self.stage("mv", integer(mv, -450, 0))
            case ["r"]:
                self.staged = dict(self.stock)
                if not apu:
                    self.commit()
            case ["c"]:
                self.commit()
            case _:
                raise error(errno.EINVAL)

    def write_fan_curve(self, text: str) -> None:
        match text.split():
            case [point, celsius, percent]:
                index = integer(point, 0, FAN_POINTS - 1)
                self.stage(f"fan.C{index}", integer(celsius, 25, 100))
                self.stage(f"fan.%{index}", integer(percent, 15, 100))
            case ["c"]:
                self.commit()
            case _:
                raise error(errno.EINVAL)

    def stage(self, key: str, value: int) -> None:
        self.staged[key] = value
        self.edited.add(feature_of(key))

    def stage_clock(self, key: str, text: str) -> None:
        if self.family is Family.APU:
            return self.stage(key, integer(text, self.model.bottom_mhz if key == "sclk.min" else 0, self.model.top_mhz))
        wanted = self.staged | {key: integer(text, self.model.bottom_mhz, TOP_OF_RANGE_MHZ)}
        crossed = wanted["sclk.min"] > wanted["sclk.max"]
        if not crossed or self.family is Family.RDNA3:  # RDNA3 checks only after it has staged the value.
            self.stage(key, wanted[key])
        if crossed:
            raise error(errno.EINVAL)

    def commit(self) -> None:
        if self.family is Family.APU and self.staged["sclk.min"] > self.staged["sclk.max"]:
            raise error(errno.EINVAL)
        if self.staged != self.committed or self.family is Family.APU:
            self.committed = dict(self.staged)
            self.upload()
            self.edited.clear()

    def upload(self) -> None:
        if self.commits_to_ignore:
            self.commits_to_ignore -= 1
            return
        self.uploads += 1
        # The firmware resets whatever an upload does not name, and an old driver names only the new edits.
        partial = self.old_driver and self.family in (Family.RDNA3, Family.RDNA4)
        self.in_force = self.stock | {key: value for key, value in self.staged.items()
                                      if not partial or feature_of(key) in self.edited}

    def text(self) -> str:
        low, high = self.staged["sclk.min"], self.staged["sclk.max"]
        core = f"OD_SCLK:\n0: {low}Mhz\n1: {high}Mhz"
        memory, voltage = "OD_MCLK:\n0: 97Mhz\n1: 1250MHz", f"OD_VDDGFX_OFFSET:\n{self.staged['mv']}mV"
        spans = ["SCLK:     500Mhz       5000Mhz", "MCLK:      97Mhz       1500Mhz",
                 "VDDGFX_OFFSET:    -450mv          0mv"]
        if self.family is Family.RDNA2:
            spans.pop()
        elif self.family is Family.RDNA4:
            core = "OD_SCLK_OFFSET:\n" + ("0: -500Mhz\n1: 1000Mhz" if self.old_driver else f"{high}Mhz")
            spans[0] = "SCLK_OFFSET:    -500Mhz       1000Mhz"
        sections = [core, memory, voltage, "\n".join(["OD_RANGE:", *spans])]
        if self.family is Family.APU:
            sections = [f"OD_SCLK:\n0: {low:10}Mhz\n1: {high:10}Mhz",
                        f"OD_RANGE:\nSCLK: {self.model.bottom_mhz:7}Mhz {self.model.top_mhz:10}Mhz"]
        return ("\n" + "\0" * 32 if self.old_driver else "\n").join(sections)

    def fan_curve_text(self) -> str:
        rows = [f"{point}: {self.staged[f'fan.C{point}']}C {self.staged[f'fan.%{point}']}%"
                for point in range(FAN_POINTS)]
        return "\n".join(["OD_FAN_CURVE:", *rows, "OD_RANGE:", "FAN_CURVE(hotspot temp): 25C 100C",
                          "FAN_CURVE(fan speed): 15% 100%"])
