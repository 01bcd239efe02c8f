"""The limits on the core clock: the performance level, the level mask and the overdrive table."""
import errno
import math
from collections.abc import Callable

from .errors import error
from .models import ClockModel, Curve, Family
from .overdrive import Overdrive

LEVELS = ("auto", "low", "high", "manual", "profile_standard", "profile_min_sclk", "profile_peak")


def interpolate(curve: Curve, x: float) -> float:
    x = max(x, curve[0][0])
    for (x0, y0), (x1, y1) in zip(curve, curve[1:]):
        if x <= x1:
            return y0 + (y1 - y0) * (x - x0) / (x1 - x0)
    return curve[-1][1]


class Clocks:
    def __init__(self, model: ClockModel, options: frozenset[str]) -> None:
        self.model = model
        self.is_apu = model.family is Family.APU
        self.has_overdrive = "overdrive" in options or self.is_apu
        self.has_fan_curve = self.has_overdrive and model.family in (Family.RDNA3, Family.RDNA4)
        self.old_driver = "old" in options
        self.table = Overdrive(model, self.old_driver)
        self.work = "decode"
        self.level = "auto"
        self.loses_table_at_wake = False
        self.soft_limit_mhz = math.inf  # Set by the level and the mask. It cannot be read back.

    def reset(self) -> None:
        """The level reads as it did."""
        self.table.reset()
        self.soft_limit_mhz = math.inf

    def resume(self) -> None:
        if self.is_apu:
            self.table.reset()
        elif self.loses_table_at_wake:
            self.table.lose_at_wake()
        if self.level not in ("auto", "manual"):
            self.soft_limit_mhz = math.inf

    @property
    def limit_mhz(self) -> float:
        return min(self.soft_limit_mhz, self.table.ceiling_mhz)

    @property
    def full_load_watts(self) -> float:
        return interpolate(self.model.curves[self.work], self.limit_mhz)

    def mhz_at(self, watts: float) -> float:
        inverse = tuple((power, mhz) for mhz, power in self.model.curves[self.work])
        return min(self.limit_mhz, interpolate(inverse, watts))

    def write_level(self, text: str) -> None:
        level = text.strip()
        if level not in LEVELS:
            raise error(errno.EINVAL)
        if level not in (self.level, "manual"):
            if self.is_apu:
                self.table.in_force = dict(self.table.stock)  # The text keeps the old ceiling.
            if level in ("low", "profile_min_sclk"):
                self.soft_limit_mhz = self.model.bottom_mhz
            elif level == "auto" and not self.old_driver:
                self.soft_limit_mhz = math.inf
            else:
                self.soft_limit_mhz = self.model.game_mhz
        self.level = level

    def write_mask(self, text: str) -> None:
        if self.is_apu or self.level != "manual" or not all(word.isdigit() for word in text.split()):
            raise error(errno.EINVAL)
        self.soft_limit_mhz = self.model.game_mhz if any(map(int, text.split())) else self.model.bottom_mhz

    def write_table(self, text: str) -> None:
        if self.is_apu and self.level != "manual":
            raise error(errno.EINVAL)
        self.edit_table(lambda: self.table.write(text))

    def write_fan_curve(self, text: str) -> None:
        self.edit_table(lambda: self.table.write_fan_curve(text))

    def cross_overdrive_cap(self) -> None:
        """On RDNA3 and RDNA4, a cap over the default is a part of the table."""
        if self.has_fan_curve:
            self.edit_table(self.table.upload)

    def edit_table(self, edit: Callable[[], None]) -> None:
        """An upload cancels the mask, and what a level has pinned."""
        uploads = self.table.uploads
        edit()
        if self.table.uploads != uploads:
            self.soft_limit_mhz = math.inf

    def mask_text(self, mhz: int, idle: bool) -> str:
        """Between the ends, the middle line is the present clock and not a level."""
        ends = [self.model.bottom_mhz, self.model.game_mhz]
        if idle and not self.old_driver and self.model.family is Family.RDNA4:
            return f"S: 41Mhz *\n1: {ends[0]}Mhz \n2: {ends[1]}Mhz "
        rows = ends if mhz in ends else [ends[0], mhz, ends[1]]
        return "\n".join(f"{index}: {row}Mhz {'*' if row == mhz else ''}" for index, row in enumerate(rows))
