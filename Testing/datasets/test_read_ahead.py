from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.datasets import read_ahead

pytestmark = pytest.mark.platform


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=8))
def test_each_case_gets_its_own_exam_whichever_are_skipped(kinds):
    cases = [Case(str(n), {}, series={"ct": None} if dicom else {}) for n, (dicom, _) in enumerate(kinds)]
    taken = [case for case, (_, wanted) in zip(cases, kinds, strict=True) if wanted]
    with patch.object(read_ahead, "read_exam", lambda case, task, **_: case.name):
        with read_ahead.ReadAhead(cases, None) as reading:
            found = [reading.take(case) for case in taken]
        assert found == [case.name for case in taken]
