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


def test_counting_tokens_does_not_end_the_measurement(start_box, callback_of):
    start_box("r9700")
    callback, state = callback_of("transformers"), Stub(is_world_process_zero=True, log_history=[])
    callback.on_train_begin(Stub(world_size=1), state, None)
    joules = []
    for logs in ({"loss": 2.0}, {"loss": 1.0}, {"train_loss": 1.5}):
        wait_for(lambda: (callback.measurement.joules or 0) > max(joules, default=0) + 1)
        assert trainer_log(callback, state, train_loss=1.0) == {"train_loss": 1.0}  # A script's own entry.
        joules.append(trainer_log(callback, state, train_runtime=1.0, num_input_tokens_seen=9, **logs)["energy_joules"])
    assert joules[0] < joules[1] < joules[2] == pytest.approx(callback.measurement.joules, abs=0.01)
    assert callback.measurement.ready


def cuda(*indexes):
    return [Stub(type="cuda", index=index) for index in indexes]


def measured_indexes(callback, cards):
    callback.measurement.stop()
    return [index for index, card in enumerate(cards) if card.id in callback.measurement.energy.gpus]


def test_lightning_is_measured_on_its_own_devices(start_box, callback_of, monkeypatch):
    _, *cards = start_box("r9700", "r9700", "r9700")
    for strategy, visible, expected in [
            (Stub(root_device=cuda(1)[0]), "0,1,2", [1]),
            (Stub(root_device=cuda(1)[0]), "0,2", [2]),
            (Stub(root_device=cuda(2)[0], parallel_devices=cuda(2, 0)), "0,1,2", [0, 2]),
            (Stub(root_device=Stub(type="cpu", index=None)), "1,2", [1, 2])]:
        monkeypatch.setenv("HIP_VISIBLE_DEVICES", visible)
        devices = getattr(strategy, "parallel_devices", [strategy.root_device])
        callback = callback_of("lightning")
        callback.on_train_start(Stub(is_global_zero=True, world_size=len(devices), strategy=strategy,
                                     device_ids=[device.index or at for at, device in enumerate(devices)]), None)
        assert measured_indexes(callback, cards) == expected


def test_the_trainer_is_measured_on_its_own_devices(start_box, callback_of, monkeypatch):
    _, *cards = start_box("r9700", "r9700", "r9700")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    for world_size, n_gpu, weights, expected in [(1, 3, [0], [0, 1, 2]), (1, 1, [1, 2], [1, 2]), (4, 1, [0], [0, 1])]:
        callback = callback_of("transformers")
        callback.on_train_begin(Stub(world_size=world_size, n_gpu=n_gpu), Stub(is_world_process_zero=True), None,
                                model=Stub(parameters=lambda: [Stub(device=device) for device in cuda(*weights)]))
        assert measured_indexes(callback, cards) == expected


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
