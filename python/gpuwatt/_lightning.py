from __future__ import annotations

from typing import Any

from ._training import TrainingLog


def devices_of(trainer: Any) -> list[int]:
    """Trainer.device_ids also counts CPUs, and gives [1, 1] for devices=[1, 0], so the strategy is asked first."""
    strategy = getattr(trainer, "strategy", None)
    if not hasattr(strategy, "root_device"):
        return list(getattr(trainer, "device_ids", ()))
    devices = getattr(strategy, "parallel_devices", None) or [trainer.strategy.root_device]
    return [device.index or 0 for device in devices if device.type == "cuda"]  # ROCm's are "cuda" too.


class LightningHooks(TrainingLog):
    """Lightning comes as two packages, and each refuses the other's Callback as a base.

    The figures go straight to the loggers, as those of Lightning's own monitors do. LightningModule.log would copy
    each to the GPU, and so wait for it.
    """

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.is_global_zero:
            self._begin(trainer.world_size, devices_of(trainer))

    def on_train_batch_end(self, trainer: Any, pl_module: Any, *args: Any, **kwargs: Any) -> None:
        if trainer._logger_connector.should_update_logs and not trainer.fit_loop._should_accumulate():
            self._log(trainer, self._metrics())

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._log(trainer, self._metrics(final=True))

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        if self.measurement:
            self.measurement.stop()

    def __getstate__(self) -> dict[str, Any]:
        """Lightning pickles its callbacks to spawn ranks. A measurement stays in its process."""
        return {**vars(self), "measurement": None}

    @staticmethod
    def _log(trainer: Any, metrics: dict[str, float]) -> None:
        for logger in trainer.loggers if metrics else ():
            logger.log_metrics(metrics, step=trainer.fit_loop.epoch_loop._batches_that_stepped)
