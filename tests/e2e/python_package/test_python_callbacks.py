"""The trainers' callbacks, called in the order in which transformers 5.17 and Lightning 2.6 call them.

tests/manual/callbacks.py runs them in the real libraries.
"""
import importlib
import pickle
import sys
from types import SimpleNamespace as Stub

import pytest
from harness import wait_for


@pytest.fixture
def callback_of(gpuwatt, monkeypatch):
    base = type("Callback", (), {})
    for name in ("transformers", "lightning", "lightning.pytorch", "pytorch_lightning"):
        monkeypatch.setitem(sys.modules, name, Stub(TrainerCallback=base, Callback=base))
    return lambda library: importlib.import_module(f"gpuwatt.{library}").EnergyCallback()


def trainer_log(callback, state, **logs):
    state.log_history.append(dict(logs))
    callback.on_log(None, state, None, logs=logs, model=None)
    assert logs == state.log_history[-1]
    return logs


def test_the_first_rank_alone_logs_beside_the_trainers_loss(start_box, callback_of, caplog):
    start_box("r9700")
    first, second = ((callback_of("transformers"), Stub(is_world_process_zero=zero, log_history=[]))
                     for zero in (True, False))
    for callback, state in (first, second):
        callback.on_train_begin(Stub(world_size=2), state, None, model=None)
    wait_for(lambda: first[0].measurement.energy.seconds > 0.2)
    assert trainer_log(*first, eval_loss=1.0) == {"eval_loss": 1.0}
    during, total = trainer_log(*first, loss=2.0), trainer_log(*first, train_runtime=1.0)
    assert during["energy_joules"] < total["energy_joules"] == pytest.approx(300 * total["energy_seconds"], abs=1)
    assert during["mean_watts"] == total["mean_watts"] == pytest.approx(300)
    assert trainer_log(*second, loss=2.0) == {"loss": 2.0}
    assert "for a job of 2 ranks" in caplog.text


def test_with_no_daemon_the_logs_stay_as_they_are(callback_of):
    callback, state = callback_of("transformers"), Stub(is_world_process_zero=True, log_history=[])
    callback.on_train_begin(Stub(world_size=1), state, None)
    assert trainer_log(callback, state, loss=2.0) == {"loss": 2.0}
    assert trainer_log(callback, state, train_runtime=1.0) == {"train_runtime": 1.0}


@pytest.mark.parametrize("library", ["lightning", "pytorch_lightning"])
def test_lightnings_loggers_get_the_figures_at_the_step_of_the_loss(start_box, callback_of, library):
    start_box("r9700")
    logged, callback = [], callback_of(library)
    trainer = Stub(is_global_zero=True, world_size=1, _logger_connector=Stub(should_update_logs=False),
                   fit_loop=Stub(_should_accumulate=lambda: False, epoch_loop=Stub(_batches_that_stepped=49)),
                   loggers=[Stub(log_metrics=lambda metrics, step: logged.append((step, metrics["mean_watts"])))])
    callback.on_train_start(trainer, None)
    wait_for(lambda: callback.measurement.energy.seconds > 0.2)
    for trainer._logger_connector.should_update_logs in (False, True):
        callback.on_train_batch_end(trainer, None, {}, None, 0)
    callback.on_train_end(trainer, None)
    assert logged == [(49, pytest.approx(300))] * 2
    assert pickle.loads(pickle.dumps(callback)).measurement is None
