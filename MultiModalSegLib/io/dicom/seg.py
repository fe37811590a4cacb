"""Writing a result as a DICOM Segmentation that refers to its source series."""

import hashlib
import io
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.sr.coding import Code as DicomCode

from MultiModalSegLib import __version__
from MultiModalSegLib.data.series import Series, Slice
from MultiModalSegLib.data.task import Code, Structure, Term
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.dicom.headers import reading
from MultiModalSegLib.storage import whole_or_nothing

_TISSUE = Term(Code("SCT", "85756007", "Tissue"), Code("SCT", "85756007", "Tissue"))
_ARTIFICIAL_INTELLIGENCE = DicomCode("123110", "DCM", "Artificial Intelligence")
_SOURCE_IMAGE = DicomCode("121322", "DCM", "Source image for image processing operation")
_SEGMENTATION = DicomCode("113076", "DCM", "Segmentation")
_MAKER = "MultiModalSeg"
_CHECKSUM = "Checksum of the frames as written: "
_LONGEST_TEXT = 64
_SERIES_NUMBER = 9001  # after the scanner's own, in a viewer's list
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def write_seg(
    labels: Volume, path: Path, series: Series, structures: Sequence[Structure], algorithm: str
) -> None:
    """`labels` lie on the series' grid. As DICOM demands, the segments are numbered from 1."""
    numbers = np.zeros(max(one.value for one in structures) + 1, np.min_scalar_type(len(structures)))
    numbers[[one.value for one in structures]] = range(1, len(structures) + 1)
    # An empty result keeps one empty plane, since a file must have a frame.
    planes = np.flatnonzero(labels.voxels_zyx.any(axis=(1, 2))).tolist() or [0]
    positions = [labels.grid.to_lps_mm(np.array([plane, 0, 0])).tolist() for plane in planes]
    with reading(series.files[0]), series.files[0].open("rb") as file:
        source = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        source.decode()
        source.SOPClassUID = pydicom.uid.MRImageStorage  # highdicom copies only from classes that it knows
    with warnings.catch_warnings(action="ignore"):  # about the source's own values
        seg = highdicom.seg.Segmentation(
            source_images=[_model_slice(source, series, labels.grid)],
            pixel_array=numbers[labels.voxels_zyx[planes]],
            segmentation_type="BINARY",
            segment_descriptions=[_segment(n, one, algorithm) for n, one in enumerate(structures, 1)],
            series_instance_uid=highdicom.UID(),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer=_MAKER,
            manufacturer_model_name=_MAKER,
            software_versions=__version__,
            device_serial_number="0",
            content_description="Automatic segmentation, for research use only",
            series_description=_text(algorithm),
            plane_positions=[highdicom.PlanePositionSequence("PATIENT", one) for one in positions],
        )
        seg.copy_patient_and_study_information(source)
        seg.StudyInstanceUID = seg.StudyInstanceUID or _stand_in(series.acquisition.study)
        seg.SpecificCharacterSet = "ISO_IR 192"
        _refer_to_slices(seg, series, labels.grid)
        seg.ImageComments = _CHECKSUM + _checksum(seg)
        seg.save_as(content := io.BytesIO())  # pydicom would put a traceback into a full disk's message
        with whole_or_nothing(path) as draft:
            draft.write_bytes(content.getvalue())
            if seg_checksums(draft) != (_checksum(seg),) * 2:
                raise OSError("it did not reach the disk whole")


def _model_slice(source: pydicom.Dataset, series: Series, grid: Grid) -> pydicom.Dataset:
    """What highdicom takes the geometry from.

    It refuses real sources that are anonymised, hold several phases, state their orientation frame by
    frame or come as several multi-frame files. So it gets this, and the references are put in afterwards.
    """
    model = pydicom.Dataset()
    for name in _MAY_BE_EMPTY:
        setattr(model, name, None)
    model.SOPClassUID, model.Modality = pydicom.uid.MRImageStorage, series.acquisition.modality
    model.SOPInstanceUID = model.SeriesInstanceUID = model.StudyInstanceUID = highdicom.UID()
    model.FrameOfReferenceUID = source.get("FrameOfReferenceUID") or _stand_in(series.acquisition.series_uid)
    model.LossyImageCompression = source.get("LossyImageCompression") or "00"
    step_mm, *spacing_yx_mm = map(_decimal, grid.spacing_zyx_mm)
    model.Rows, model.Columns = grid.shape_zyx[1:]
    model.PixelSpacing, model.SliceThickness, model.SpacingBetweenSlices = spacing_yx_mm, step_mm, step_mm
    model.ImageOrientationPatient = list(map(_decimal, series.slices[0].cosines))
    model.ImagePositionPatient = list(map(_decimal, grid.zyx_to_lps[:3, 3]))
    return model


def _refer_to_slices(seg: pydicom.Dataset, series: Series, grid: Grid) -> None:
    def uid_of(one: Slice) -> str:
        return one.uid or _stand_in(str(one.path.resolve()))

    def plane_at(position_lps_mm: Sequence[float]) -> int:
        return round(float(to_index[0] @ [*map(float, position_lps_mm), 1]))

    def instances(slices: Sequence[Slice]) -> list[pydicom.Dataset]:
        return [
            _item(ReferencedSOPClassUID=one.sop_class, ReferencedSOPInstanceUID=uid_of(one))
            for one in {one.path: one for one in slices}.values()
        ]

    to_index = np.linalg.inv(grid.zyx_to_lps)
    by_series = defaultdict(list)
    for source in series.slices:
        by_series[source.series_uid or _stand_in(series.acquisition.series_uid + series.key)].append(source)
    seg.SourceImageSequence = instances(series.slices)
    seg.ReferencedSeriesSequence = [
        _item(SeriesInstanceUID=uid, ReferencedInstanceSequence=instances(slices))
        for uid, slices in by_series.items()
    ]
    by_plane = {plane_at(one.position_lps_mm): one for one in series.slices}
    is_multi_frame = len(series.files) < len(series.slices)
    for frame in seg.PerFrameFunctionalGroupsSequence:
        frame.DerivationImageSequence = []  # stays so for a slice that the series lacks
        if one := by_plane.get(plane_at(frame.PlanePositionSequence[0].ImagePositionPatient)):
            image = _item(
                ReferencedSOPClassUID=one.sop_class,
                ReferencedSOPInstanceUID=uid_of(one),
                PurposeOfReferenceCodeSequence=[highdicom.sr.CodedConcept.from_code(_SOURCE_IMAGE)],
                SpatialLocationsPreserved="YES"
                if grid.shape_zyx[1:] == series.acquisition.shape_yx
                else "NO",
            )
            if is_multi_frame:
                image.ReferencedFrameNumber = one.frame + 1
            derivation = [highdicom.sr.CodedConcept.from_code(_SEGMENTATION)]
            frame.DerivationImageSequence = [
                _item(SourceImageSequence=[image], DerivationCodeSequence=derivation)
            ]


def _segment(number: int, structure: Structure, algorithm: str) -> highdicom.seg.SegmentDescription:
    def code(one: Code) -> DicomCode:
        return DicomCode(one.value, one.scheme, _text(one.meaning))

    term = structure.term or _TISSUE
    segment = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=_text(structure.title),
        segmented_property_category=code(term.category),
        segmented_property_type=code(term.type),
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            _text(algorithm), _ARTIFICIAL_INTELLIGENCE, __version__
        ),
        anatomic_regions=[code(term.region)] if term.region else None,
    )
    segment.SegmentDescription = structure.name
    segment.RecommendedDisplayCIELabValue = list(
        highdicom.color.CIELabColor.from_rgb(*structure.colour).value
    )
    return segment


def _item(**values: object) -> pydicom.Dataset:
    item = pydicom.Dataset()
    for name, value in values.items():
        setattr(item, name, value)
    return item


def _stand_in(about: str) -> str:
    """For a UID that an anonymiser blanked; the same in every result for that source."""
    return pydicom.uid.generate_uid(entropy_srcs=[ascii(about)])


def _decimal(value: float) -> str:
    return pydicom.valuerep.format_number_as_ds(float(value))


def _text(text: str) -> str:
    return text.replace("\\", "/").encode()[:_LONGEST_TEXT].decode(errors="ignore")


def is_foreign_dicom(path: Path) -> bool:
    """Any DICOM object but a result of ours."""
    if not pydicom.misc.is_dicom(path):
        return False
    with reading(path):
        return pydicom.dcmread(path, specific_tags=["Manufacturer"]).get("Manufacturer") != _MAKER


def seg_checksums(path: Path) -> tuple[str, str]:
    """The checksum that a result states, and that of its frames; both empty for what is no DICOM file."""
    if not path.is_file() or not pydicom.misc.is_dicom(path):
        return "", ""
    with reading(path):
        seg = pydicom.dcmread(path)
        return str(seg.get("ImageComments", "")).partition(_CHECKSUM)[2], _checksum(seg)


def _checksum(seg: pydicom.Dataset) -> str:
    """A voxel's label is in its frame's bits, segment and place."""
    digest = hashlib.sha256(seg.get("PixelData", b"").rstrip(b"\0"))  # less the padding
    for frame in seg.get("PerFrameFunctionalGroupsSequence", ()):
        numbers = [int(one.ReferencedSegmentNumber) for one in frame.get("SegmentIdentificationSequence", ())]
        places = [one.ImagePositionPatient for one in frame.get("PlanePositionSequence", ())]
        stored_mm = [float(str(mm)) for place in places for mm in place]  # the text has fewer digits
        digest.update(ascii((numbers, stored_mm)).encode())
    return digest.hexdigest()[:12]
