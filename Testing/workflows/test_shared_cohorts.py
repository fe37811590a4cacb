"""Cohorts under torchrun."""

import json

from toy_data import QUICK, write_organs
from training_processes import torchrun

from MultiModalSegLib import compare, train

SCRIPT = """
import os, sys
from MultiModalSegLib import compare, segment
from MultiModalSegLib.progress import Reporter

class Witness(Reporter):
    def progress(self, stage, fraction):
        if stage.endswith("Reading"):
            os.write(1, f"{os.environ['RANK']} {stage}\\n".encode())

data, model, out = sys.argv[1:]
result = segment(data, out + "/labels", model=model, reporter=Witness())
assert [case.case for case in result.cases] == ["case0", "case2", "case3"]
assert [failure.case for failure in result.failures] == ["case1"]
assert len(compare(data, out + "/two", models=[model], reporter=Witness()).failures) == 1
"""


def test_segment_and_compare_share_out_their_cases(tmp_path):
    data = write_organs(tmp_path / "data", 4)
    model = train(data, tmp_path / "m", settings=QUICK | {"steps": 40}).folder
    (data / "case1_pet.nii.gz").write_text("broken")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = torchrun([tmp_path / "script.py", data, model, tmp_path])
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.splitlines()) == sorted([f"{n % 2} case{n}: Reading" for n in range(4)] * 2)
    assert len(list(tmp_path.glob("labels/*.nii.gz"))) == 3 and (tmp_path / "two" / "report.html").exists()
    assert (tmp_path / "labels" / "contact-sheet.html").read_text(encoding="utf-8").count("<img") == 6

    compare(data, tmp_path / "one", models=[model], report=False)
    one, two = (
        [(row["case"], row["dice"]) for row in json.loads((tmp_path / name / "scores.json").read_text())]
        for name in ("one", "two")
    )
    assert one == two and any(dice for _, dice in one)
