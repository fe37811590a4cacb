"""The dataset.json that describes a data set of the Medical Segmentation Decathlon or of nnU-Net."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from MultiModalSegLib.storage import read_json

DATASET_JSON = "dataset.json"


@dataclass(frozen=True)
class ListedCase:
    images: tuple[Path, ...]  # nnU-Net v1 lists case1.nii.gz for case1_0000.nii.gz, so they may not exist
    label: Path | None


@dataclass(frozen=True)
class Description:
    """Whatever the file leaves out, or gives in an unknown form, is empty."""

    name: str = ""
    channels: tuple[str, ...] = ()
    labels: dict[str, tuple[int, ...]] = field(default_factory=dict)  # no background; a region has several
    region_order: tuple[int, ...] = ()  # the value that nnU-Net paints each region with
    training: tuple[ListedCase, ...] = ()  # nnU-Net v2 may list none, and then means all of imagesTr
    test: tuple[ListedCase, ...] = ()


def description_file(folder: Path, look_above: bool = True) -> Path | None:
    """The dataset.json in a folder or, failing that, in the one above."""
    folders = [folder, folder.absolute().parent] if look_above else [folder]
    return next((one / DATASET_JSON for one in folders if (one / DATASET_JSON).is_file()), None)


def description_near(folder: Path, look_above: bool = True) -> Description:
    path = description_file(folder, look_above)
    return read_description(path) if path else Description()


def read_description(path: Path) -> Description:
    content = _mapping(read_json(path))
    channels = _mapping(content.get("channel_names") or content.get("modality"))
    numbers = [str(index) for index in range(len(channels))]
    training = [*_items(content.get("training")), *_mapping(content.get("dataset")).values()]
    return Description(
        name=content["name"] if isinstance(content.get("name"), str) else "",
        channels=tuple(str(channels[key]) for key in numbers) if set(numbers) == set(channels) else (),
        labels=_labels(_mapping(content.get("labels"))),
        region_order=_values(content.get("regions_class_order")),
        training=tuple(_case(entry, path.parent) for entry in training),
        test=tuple(_case(entry, path.parent) for entry in _items(content.get("test"))),
    )


def _labels(listed: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    labels: dict[str, tuple[int, ...]] = {}
    for key, entry in listed.items():
        # The Decathlon maps a value to its name; nnU-Net maps a name to one value or several.
        name, stated = (entry, key) if key.isdecimal() and isinstance(entry, str) else (key, entry)
        if values := _values(stated):
            labels[name] = labels.get(name, ()) + values
    return labels


def _case(entry: Any, folder: Path) -> ListedCase:
    fields = entry if isinstance(entry, dict) else {"image": entry}
    images, labels = (
        [folder / str(text).replace("\\", "/") for text in _items(stated)]
        for stated in (fields.get("images") or fields.get("image"), fields.get("label"))
    )
    return ListedCase(tuple(images), labels[0] if labels else None)


def _values(stated: Any) -> tuple[int, ...]:
    return tuple(int(text) for text in map(str, _items(stated)) if text.isdecimal() and int(text))


def _items(stated: Any) -> list[Any]:
    if isinstance(stated, list):
        return stated
    return [stated] if stated else []


def _mapping(stated: Any) -> dict[str, Any]:
    return stated if isinstance(stated, dict) else {}
