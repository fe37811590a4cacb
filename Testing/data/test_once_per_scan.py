import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from MultiModalSegLib.data.once_per_scan import once_per_scan
from MultiModalSegLib.data.volume import Grid, Volume


def scan_of(value):
    return Volume(np.full((2, 2, 2), value), Grid.upright((2, 2, 2)))


def test_each_scan_is_worked_on_once_and_is_not_kept_alive():
    seen = []

    @once_per_scan
    def brightest(scan):
        seen.append(scan.voxels_zyx.max())
        return scan.voxels_zyx.max()

    scans = [scan_of(1), scan_of(2)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(brightest, scans * 20)) == [1, 2] * 20
    assert sorted(seen) == [1, 2]
    first = weakref.ref(scans.pop(0))
    assert first() is None


def test_a_failure_is_not_kept():
    answers = iter([0, 2])
    inverse, scan = once_per_scan(lambda scan: 1 / next(answers)), scan_of(1)
    with pytest.raises(ZeroDivisionError):
        inverse(scan)
    assert inverse(scan) == 0.5
