"""Logs energy beside the loss of Hugging Face's Trainer."""
from __future__ import annotations

import os
from typing import Any

from transformers import TrainerCallback  # type: ignore[import]

from ._training import TrainingLog


def _devices_of(args: Any, model: Any) -> set[int]:
    """Those of all the ranks on this box."""
    if not getattr(args, "n_gpu", 0):
        return set()
    weights = model.parameters() if model is not None else ()
    own = {weight.device.index for weight in weights if weight.device.type == "cuda"}
    if args.world_size == 1:
        return own | set(range(args.n_gpu)) if args.n_gpu > 1 else own
    if len(own) > 1:  # Each rank spreads its model, and this one cannot see where the others do.
        return set()
    local_ranks = os.environ.get("LOCAL_WORLD_SIZE", os.environ.get("LOCAL_SIZE", ""))  # torchrun's, DeepSpeed's
    return own | set(range(int(local_ranks) if local_ranks.isdecimal() else args.world_size))


class EnergyCallback(TrainingLog, TrainerCallback):  # type: ignore[misc]
    """Adds `energy_joules`, `energy_seconds` and `mean_watts` to the Trainer's logs."""

    def attach(self, trainer: Any) -> EnergyCallback:
        """Goes first among the callbacks. Those given as `callbacks=` come after the reports to W&B or TensorBoard."""
        trainer.callback_handler.callbacks.insert(0, self)
        return self

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            self._begin(args.world_size, _devices_of(args, kwargs.get("model")))

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any] | None = None, **kwargs: Any) -> None:
        if logs is None or not logs.keys() & {"loss", "train_runtime"}:
            return
        # Where tokens are counted, each step's entry has train_runtime too. A script's own may have train_loss.
        metrics = self._metrics(final="loss" not in logs)
        logs.update(metrics)
        if state.log_history:
            state.log_history[-1].update(metrics)  # The Trainer has copied the logs there already.

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.measurement:
            self.measurement.stop()
