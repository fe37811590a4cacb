import ast
import inspect
from dataclasses import fields

import pytest

import MultiModalSegLib
from MultiModalSegLib.cli import requests
from MultiModalSegLib.cli.text import as_flag
from MultiModalSegLib.messages import Note, unworded


@pytest.mark.parametrize(
    ("option", "example", "flag", "keyword"),
    [
        ("force", "", "--force", "force=True"),
        ("series", "t1ce=7", "--series t1ce=7", "series={'t1ce': 7}"),
        ("match", "4=ET", "--match 4=ET", "match={'4': 'ET'}"),
        ("start_from", "brain", "--from brain", "start_from='brain'"),
        ("minutes", "30", "--minutes 30", "minutes=30"),
        ("save_mask", "", "--save-mask", "save_mask=..."),
    ],
)
def test_each_interface_words_an_option_in_its_own_way(option, example, flag, keyword):
    note = Note("It is so.", "Mend it.", option=option, example=example)
    assert note.text(as_flag) == f"It is so. Mend it ({flag})."
    assert str(note) == f"It is so. Mend it ({keyword})."
    assert note.text(unworded) == "It is so. Mend it."
    ast.parse(f"call({keyword})")


def test_the_public_calls_are_listed_and_document_their_arguments():
    assert {"segment", "compare", "evaluate", "train", "inspect_model"} <= set(dir(MultiModalSegLib))
    for call in (MultiModalSegLib.segment, MultiModalSegLib.compare, MultiModalSegLib.inspect_model):
        assert [name for name in inspect.signature(call).parameters if name not in call.__doc__] == []


def test_a_request_holds_arguments_of_its_call():
    for request, call in ((requests.SegmentRequest, "segment"), (requests.CompareRequest, "compare")):
        taken = {*inspect.signature(getattr(MultiModalSegLib, call)).parameters, "cohort", "scans"}
        assert {field.name for field in fields(request)} <= taken
