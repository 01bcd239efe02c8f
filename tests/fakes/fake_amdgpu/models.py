"""The cards that can be modelled, and the options that they take."""
import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from enum import Enum, auto

GIB = 1 << 30

Curve = tuple[tuple[float, float], ...]


class Family(Enum):
    RDNA2 = auto()
    RDNA3 = auto()
    RDNA4 = auto()  # Its overdrive table holds an offset from the top, and not the ceiling itself.
    APU = auto()


@dataclass(frozen=True)
class ClockModel:
    family: Family
    game_mhz: int  # The top of the level mask.
    top_mhz: int  # The ceiling of the stock overdrive table.
    curves: dict[str, Curve]  # MHz and watts at full load, for each kind of work.
    bottom_mhz: int = 500


@dataclass(frozen=True)
class Model:
    pci_id: str
    caps_watts: tuple[int, int, int] | None  # Minimum, default and maximum.
    vram_bytes: int
    power_file: str = "power1_average"
    temperature_sensors: tuple[int, ...] = (1, 2, 3)
    driver: str = "amdgpu"
    forgets_on_resume: bool = False
    partition_nodes: int = 0
    lacks: tuple[str, ...] = ()  # Prefixes of the names of files that it does not have.
    clocks: ClockModel | None = None


# Each curve follows one owner's report. Its last point and those under 1800 MHz are guesses.
R9700_CLOCKS = ClockModel(Family.RDNA4, game_mhz=2350, top_mhz=3430, curves={
    "decode": ((500, 70), (2289, 162), (2571, 209), (2917, 287), (2970, 300)),
    "prefill": ((500, 80), (2350, 225), (2700, 300)),
})
RX7900XTX_CLOCKS = ClockModel(Family.RDNA3, game_mhz=2219, top_mhz=2735, curves={
    "decode": ((500, 90), (1200, 170), (1800, 211), (2000, 223), (2200, 245), (2343, 272), (2600, 333)),
    "prefill": ((500, 70), (1200, 125), (1800, 164), (2000, 180), (2200, 208), (2400, 241), (2730, 333)),
})
# These two are guesses throughout.
RX6800XT_CLOCKS = ClockModel(Family.RDNA2, game_mhz=2575, top_mhz=2444, curves={
    "decode": ((500, 60), (1200, 110), (1800, 155), (2100, 200), (2444, 293)),
    "prefill": ((500, 50), (1200, 90), (1800, 130), (2100, 175), (2444, 270)),
})
PHOENIX_CLOCKS = ClockModel(Family.APU, game_mhz=2700, top_mhz=2700, bottom_mhz=800, curves={
    "decode": ((800, 15), (2200, 32), (2700, 45)),
})

MODELS = {
    "r9700": Model("1002:7551", (210, 300, 300), 32 * GIB, clocks=R9700_CLOCKS),
    "rx9070": Model("1002:7550", (0, 220, 245), 16 * GIB),
    "rx7900xtx": Model("1002:744C", (261, 290, 333), 24 * GIB, clocks=RX7900XTX_CLOCKS),
    "rx6800xt": Model("1002:73BF", (239, 255, 293), 16 * GIB, clocks=RX6800XT_CLOCKS),
    "rx7600s": Model("1002:7480", (95, 95, 95), 8 * GIB),
    "rx580": Model("1002:67DF", (0, 155, 201), 8 * GIB, "power1_input", (1,), forgets_on_resume=True,
                   lacks=("unique_id",)),
    "mi300x": Model("1002:74A1", (0, 750, 750), 192 * GIB, "power1_input", (2, 3), partition_nodes=7,
                    lacks=("fan1", "in0")),
    "phoenix": Model("1002:15BF", None, GIB // 2, "power1_input", (1,), lacks=("fan1", "freq2", "mem_busy"),
                     clocks=PHOENIX_CLOCKS),
    "b580": Model("8086:E20B", (0, 190, 190), 12 * GIB, driver="xe", lacks=("unique_id",)),
}

CLOCK_OPTIONS = ("clocks", "overdrive")
OPTIONS = ("headless", *CLOCK_OPTIONS, "old", "noisy")


@dataclass(frozen=True)
class Spec:
    model: Model
    options: frozenset[str]
    serial: int | None = None

    @property
    def clocks(self) -> ClockModel | None:
        return self.model.clocks if self.options.intersection(CLOCK_OPTIONS) else None


def parse_spec(text: str) -> Spec:
    """Reads MODEL[+OPTION...]."""
    name, *options = text.split("+")
    if name not in MODELS:
        raise ArgumentTypeError(f"'{name}' is not one of the models: {', '.join(MODELS)}")
    serials = [option for option in options if re.fullmatch("id=[0-9]+", option)]
    options = [option for option in options if option not in serials]
    for option in options:
        if option not in OPTIONS:
            raise ArgumentTypeError(f"'{option}' is not one of the options: {', '.join(OPTIONS)}, id=N")
        if option in CLOCK_OPTIONS and not MODELS[name].clocks:
            raise ArgumentTypeError(f"the clocks of {name} are not modelled")
    return Spec(MODELS[name], frozenset(options), int(serials[-1][3:]) if serials else None)
