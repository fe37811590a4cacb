from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from MultiModalSegLib.training.runs.events import append_events, restart_events


def test_tensorboard_reads_the_curve_of_a_run_that_was_killed_and_resumed(tmp_path):
    restart_events(tmp_path, 0)
    for step in (10, 20, 30):
        append_events(tmp_path, step, {"loss": step / 4})
    restart_events(tmp_path, 10)
    append_events(tmp_path, 25, {"loss": 0.5, "validation_dice": 0.75})
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(one.step, one.value) for one in events.Scalars("loss")] == [(10, 2.5), (25, 0.5)]
    assert events.Scalars("validation_dice")[0].value == 0.75
