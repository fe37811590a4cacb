from dataclasses import replace

import numpy as np
import pytest

from MultiModalSegLib.data.task import Input, Structure, Task
from MultiModalSegLib.training.optimisers import Schedule, TimeBudget
from MultiModalSegLib.training.planning.planner import (
    CaseFacts,
    Constraints,
    Hardware,
    Intensities,
    StructureShape,
    has_sides,
    plan,
)

LAPTOP, SERVER = Hardware(2e6, 80, 3000), Hardware(30e6, 160, 20_000, processes=4)
ORGAN = CaseFacts(
    (1, 0.7, 0.7),
    (300,) * 3,
    (300,) * 3,
    (150,) * 3,
    (StructureShape(1, 30, 0, 1, None),),
    {"scan": Intensities(0, 90, 400)},
    0,
)


def task_of(*names):
    structures = tuple(Structure(value, name, name, (0, 0, 0)) for value, name in enumerate(names, 1))
    return Task("own", "Own", (Input("scan", "Scan"),), structures)


def planned(case=ORGAN, means=LAPTOP, minutes=5):
    return plan(task_of("organ"), [case], means, Constraints(minutes))


def test_more_compute_buys_finer_voxels_and_a_deeper_network():
    small, large = planned(), planned(means=SERVER, minutes=600)
    assert small["preprocessing"]["spacing_mm"][1] > 2 > 1 > large["preprocessing"]["spacing_mm"][1]
    assert len(large["network"]["arguments"]["depths"]) > len(small["network"]["arguments"]["depths"])
    assert large["sampling"]["batch"] % SERVER.processes == 0


def test_a_thin_structure_keeps_the_voxels_fine():
    vessel = replace(ORGAN, shapes=(*ORGAN.shapes, StructureShape(2, 2, 0, 1, None)))
    assert planned(vessel)["preprocessing"]["spacing_mm"] == [1, 0.8, 0.8]


@pytest.mark.parametrize("axis", range(3))
def test_thick_slices_are_neither_merged_nor_tilted(axis):
    thick = np.arange(3) == axis
    table = planned(replace(ORGAN, spacing_zyx_mm=tuple(np.where(thick, 10, 1))))
    assert table["preprocessing"]["spacing_mm"][axis] == 5
    assert np.argmin(table["sampling"]["patch"]) == axis
    assert list(np.array(table["sampling"]["rotation_degrees"]) > 0) == list(thick)


def test_ct_is_known_by_its_air_and_gets_a_window():
    assert planned()["preprocessing"]["normalisation"]["scan"]["method"] == "percentiles"
    ct = replace(ORGAN, intensities={"scan": Intensities(-1000, 20, 180)})
    assert planned(ct)["preprocessing"]["normalisation"]["scan"] == {"method": "window", "limits": [-80, 280]}


@pytest.mark.parametrize(
    ("names", "places", "sided"),
    [
        (["kidney_L"], [[0.2], [-0.2]], True),
        (["LeftLung"], [[0], [0]], True),
        (["1", "2"], [[0.3, 0.1], [-0.1, -0.3]], True),
        (["liver"], [[-0.2], [-0.25]], True),
        (["lesion", "rim"], [[0.2, 0.21], [-0.2, -0.2]], False),
    ],
)
def test_sides_show_in_names_or_places(names, places, sided):
    cases = [
        replace(ORGAN, shapes=tuple(StructureShape(value, 10, x, 1, None) for value, x in enumerate(own, 1)))
        for own in places
    ]
    assert has_sides(task_of(*names), cases) == sided


def test_a_resumed_schedule_ends_in_time_for_the_scoring():
    schedule = Schedule(0.6, TimeBudget(seconds=100, steps_after=40))
    assert schedule.done_by_time(0, 3) == 0.6
    assert schedule.done_by_time(80, 0.5) == pytest.approx(1)
