"""What the trainers' callbacks share."""
from __future__ import annotations

from collections.abc import Iterable

from ._energy import Energy
from ._errors import warn_once
from ._gpus import GpuNames, Wanted
from ._measurement import Measurement


class TrainingLog:
    """Measures a training run. The first rank alone does, for all of its box's cards, so no rank waits."""

    def __init__(self, gpus: GpuNames = None) -> None:
        self.measurement: Measurement | None = None
        """The latest run, on the first rank."""
        self._gpus = gpus
        self._logged = Energy()
        self._ranks = 1

    def _begin(self, ranks: int, devices: Iterable[int]) -> None:
        """`devices` has the runtime's numbers. Without any, the visible cards are measured."""
        self._logged, self._ranks = Energy(), ranks
        self.measurement = Measurement("training", Wanted.now(self._gpus, all_ranks=True, devices=devices)).start()

    def _metrics(self, final: bool = False) -> dict[str, float]:
        """What is new since the last call. It waits only if `final`. Unknown figures are left out, as loggers need."""
        if self.measurement is None:
            return {}
        if final:
            self.measurement.stop()
        energy = self.measurement.energy
        if energy.seconds <= self._logged.seconds:
            return {}
        recent, self._logged = energy.since(self._logged), energy
        if 0 < len(energy.gpus) < self._ranks:
            warn_once(f"the energy logged is that of {', '.join(energy.gpus)} alone, for a job of {self._ranks} ranks")
        metrics = {"energy_joules": energy.joules,
                   "energy_seconds": None if energy.joules is None else energy.seconds,
                   "mean_watts": (energy if final else recent).mean_watts}
        return {name: round(value, 3) for name, value in metrics.items() if value is not None}
