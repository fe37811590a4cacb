"""Writing a result as a DICOM Segmentation that refers to its source series."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.sr.coding import Code as DicomCode

from MultiModalSegLib import __version__
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Code, Structure, Term
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.dicom import derived
from MultiModalSegLib.io.dicom.derived import item, short_text
from MultiModalSegLib.io.provenance import algorithm_type

_TISSUE = Term(Code("SCT", "85756007", "Tissue"), Code("SCT", "85756007", "Tissue"))
_ARTIFICIAL_INTELLIGENCE = DicomCode("123110", "DCM", "Artificial Intelligence")
_SOURCE_IMAGE = DicomCode("121322", "DCM", "Source image for image processing operation")
_SEGMENTATION = DicomCode("113076", "DCM", "Segmentation")
_SERIES_NUMBER = 9001  # after the scanner's own, in a viewer's list


def write_seg(
    labels: Volume,
    path: Path,
    series: Series,
    structures: Sequence[Structure],
    provenance: Provenance,
    marks: list[str],
) -> None:
    """`labels` lie on the series' grid. As DICOM demands, the segments are numbered from 1."""
    numbers = np.zeros(max(one.value for one in structures) + 1, np.min_scalar_type(len(structures)))
    numbers[[one.value for one in structures]] = range(1, len(structures) + 1)
    # An empty result keeps one empty plane, since a file must have a frame.
    planes = np.flatnonzero(labels.voxels_zyx.any(axis=(1, 2))).tolist() or [0]
    positions = [labels.grid.to_lps_mm(np.array([plane, 0, 0])).tolist() for plane in planes]
    source = derived.source_of(series)
    source.SOPClassUID = pydicom.uid.MRImageStorage  # highdicom copies only from classes that it knows
    with warnings.catch_warnings(action="ignore"):  # about the source's own values
        seg = highdicom.seg.Segmentation(
            source_images=[_model_slice(source, series, labels.grid)],
            pixel_array=numbers[labels.voxels_zyx[planes]],
            segmentation_type="BINARY",
            segment_descriptions=[_segment(n, one, provenance) for n, one in enumerate(structures, 1)],
            series_instance_uid=highdicom.UID(),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer=derived.MAKER,
            manufacturer_model_name=derived.MAKER,
            software_versions=__version__,
            device_serial_number="0",
            content_description=f"{provenance.state_text}; for research use only",
            series_description=short_text(provenance.algorithm or "Segmentation"),
            plane_positions=[highdicom.PlanePositionSequence("PATIENT", one) for one in positions],
        )
        seg.copy_patient_and_study_information(source)
        _refer_to_slices(seg, series, labels.grid)
        derived.save(seg, marks, labels.grid, path)


def _model_slice(source: pydicom.Dataset, series: Series, grid: Grid) -> pydicom.Dataset:
    """What highdicom takes the geometry from.

    It refuses real sources that are anonymised, hold several phases, state their orientation frame by
    frame or come as several multi-frame files. So it gets this, and the references are put in afterwards.
    """
    model = pydicom.Dataset()
    for name in derived.MAY_BE_EMPTY:
        setattr(model, name, None)
    model.SOPClassUID, model.Modality = pydicom.uid.MRImageStorage, series.acquisition.modality
    model.SOPInstanceUID = model.SeriesInstanceUID = model.StudyInstanceUID = highdicom.UID()
    model.FrameOfReferenceUID = source.FrameOfReferenceUID
    model.LossyImageCompression = source.get("LossyImageCompression") or "00"
    step_mm, *spacing_yx_mm = map(_decimal, grid.spacing_zyx_mm)
    model.Rows, model.Columns = grid.shape_zyx[1:]
    model.PixelSpacing, model.SliceThickness, model.SpacingBetweenSlices = spacing_yx_mm, step_mm, step_mm
    model.ImageOrientationPatient = list(map(_decimal, series.slices[0].cosines))
    model.ImagePositionPatient = list(map(_decimal, grid.zyx_to_lps[:3, 3]))
    return model


def _refer_to_slices(seg: pydicom.Dataset, series: Series, grid: Grid) -> None:
    by_series = {
        uid: list(map(derived.reference_to, own)) for uid, own in derived.slices_by_series(series).items()
    }
    seg.SourceImageSequence = [one for own in by_series.values() for one in own]
    seg.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=uid, ReferencedInstanceSequence=own) for uid, own in by_series.items()
    ]
    by_plane = derived.slices_by_plane(series, grid)
    for frame in seg.PerFrameFunctionalGroupsSequence:
        frame.DerivationImageSequence = []  # stays so for a slice that the series lacks
        if one := by_plane.get(derived.plane_at(frame.PlanePositionSequence[0].ImagePositionPatient, grid)):
            image = derived.reference_to(one, with_frame=True)
            image.PurposeOfReferenceCodeSequence = [highdicom.sr.CodedConcept.from_code(_SOURCE_IMAGE)]
            image.SpatialLocationsPreserved = (
                "YES" if grid.shape_zyx[1:] == series.acquisition.shape_yx else "NO"
            )
            derivation = [highdicom.sr.CodedConcept.from_code(_SEGMENTATION)]
            frame.DerivationImageSequence = [
                item(SourceImageSequence=[image], DerivationCodeSequence=derivation)
            ]


def _segment(number: int, structure: Structure, provenance: Provenance) -> highdicom.seg.SegmentDescription:
    algorithm = highdicom.AlgorithmIdentificationSequence(
        short_text(provenance.algorithm or "Not recorded"),
        _ARTIFICIAL_INTELLIGENCE,
        provenance.version or "Not recorded",
    )
    term = structure.term or _TISSUE
    segment = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=short_text(structure.title),
        segmented_property_category=derived.code_of(term.category),
        segmented_property_type=derived.code_of(term.type),
        algorithm_type=algorithm_type(provenance.state),
        algorithm_identification=None if provenance.state == "manual" else algorithm,
        anatomic_regions=[derived.code_of(term.region)] if term.region else None,
    )
    segment.SegmentDescription = structure.name
    segment.RecommendedDisplayCIELabValue = list(
        highdicom.color.CIELabColor.from_rgb(*structure.colour).value
    )
    return segment


def _decimal(value: float) -> str:
    return pydicom.valuerep.format_number_as_ds(float(value))
