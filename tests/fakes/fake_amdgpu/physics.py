"""How a card's load and limits become power, clock, heat and work."""
import math
import random
from dataclasses import dataclass

from .clocks import Clocks

THERMAL_TIME_CONSTANT_SECONDS = 6
POWER_SENSOR_LAG_SECONDS = 0.7
POWER_NOISE, CLOCK_NOISE = 0.012, 0.004  # Standard deviations, as shares of the value.
JUNCTION_RISE_AT_DEFAULT_CAP_CELSIUS = 70
SHARE_OF_JUNCTION_RISE = {1: 0.7, 2: 1.0, 3: 0.8}  # By sensor: edge, junction and memory.
# Fitted to one reported R9700 result: 300 W does 11 % more work than 210 W.
WORK_EXPONENT = math.log(1.11) / math.log(300 / 210)
WORK_A_SECOND_AT_210_W = 31000
PEGGED_SHARE_OF_DEFAULT_CAP = 0.3  # 90 W on an R9700, as its owners report.
MEMORY_BUSY_PERCENT_AT_DEFAULT_CAP = 60
MEMORY_NOISE = 0.02


@dataclass
class Chip:
    min_watts: int
    default_watts: int
    max_watts: int
    cap_watts: int
    clocks: Clocks | None
    noise: random.Random | None  # With it, the sensors also lag.
    asleep: bool = False
    ignores_cap: bool = False
    load_percent: int = 0
    ambient_celsius: float = 25.0
    junction_rise_celsius: float = 0.0
    energy_joules: float = 0.0
    work: float = 0.0
    lagging_watts: float = 0.0
    pegged: bool = False  # At rest it reads a full load, as RDNA3 and RDNA4 can with a model loaded.
    work_exponent: float = WORK_EXPONENT  # 0 is a job that no cap slows.
    memory_follows_speed: bool = True

    @property
    def power_watts(self) -> float:
        if self.asleep:
            return 0
        if self.pegged and not self.load_percent:
            return self.default_watts * PEGGED_SHARE_OF_DEFAULT_CAP
        idle = self.default_watts * 0.05
        full = self.clocks.full_load_watts if self.clocks else self.max_watts
        limit = self.max_watts if self.ignores_cap else self.cap_watts
        return min(limit, idle + (full - idle) * self.load_percent / 100)

    @property
    def speed(self) -> float:
        """Of the work, against its speed at the default cap."""
        return math.pow(self.power_watts / self.default_watts, self.work_exponent) if self.load_percent else 0

    def sensed_busy_percent(self) -> int:
        return self.load_percent or (100 if self.pegged else 0)

    def sensed_memory_busy_percent(self) -> int:
        percent = MEMORY_BUSY_PERCENT_AT_DEFAULT_CAP * self.load_percent / 100
        # Under a partial load, it is not the cap that holds the power down.
        if self.memory_follows_speed and self.load_percent == 100:
            percent *= self.speed
        return min(100, round(percent * self.noise.gauss(1, MEMORY_NOISE) if self.noise else percent))

    def sensed_watts(self) -> int:
        return round(self.lagging_watts * self.noise.gauss(1, POWER_NOISE) if self.noise else self.power_watts)

    def sensed_mhz(self) -> int:
        return round(self.core_mhz * self.noise.gauss(1, CLOCK_NOISE)) if self.noise else self.core_mhz

    @property
    def share_of_max_power(self) -> float:
        return self.power_watts / (self.max_watts or 1)

    @property
    def core_mhz(self) -> int:
        if self.pegged and not self.load_percent:
            return round(min(self.clocks.limit_mhz, self.clocks.model.top_mhz)) if self.clocks else 3100
        if not self.clocks:
            # No work slows by more than the clock does.
            return round(3100 * math.pow(self.share_of_max_power, max(0.4, self.work_exponent)))
        if not self.load_percent:
            return self.clocks.model.bottom_mhz
        held_by_cap = self.power_watts >= self.cap_watts
        return round(self.clocks.mhz_at(self.cap_watts if held_by_cap else math.inf))

    @property
    def core_millivolts(self) -> int:
        return round(650 + 430 * self.share_of_max_power)

    @property
    def fan_rpm(self) -> int:
        return max(0, round((self.junction_rise_celsius - 20) * 50))

    def celsius(self, sensor: int) -> float:
        return self.ambient_celsius + self.junction_rise_celsius * SHARE_OF_JUNCTION_RISE[sensor]

    def advance(self, seconds: float) -> None:
        """Exact for a step of any length, since power is constant between two accesses to the card."""
        watts = self.power_watts
        self.energy_joules += watts * seconds
        self.lagging_watts = watts + (self.lagging_watts - watts) * math.exp(-seconds / POWER_SENSOR_LAG_SECONDS)
        settled_celsius = JUNCTION_RISE_AT_DEFAULT_CAP_CELSIUS * watts / (self.default_watts or 1)
        approach = 1 - math.exp(-seconds / THERMAL_TIME_CONSTANT_SECONDS)
        self.junction_rise_celsius += (settled_celsius - self.junction_rise_celsius) * approach
        if self.load_percent:
            self.work += WORK_A_SECOND_AT_210_W * math.pow(watts / 210, self.work_exponent) * seconds
