"""Writing masks as an RT Structure Set that refers to its source series."""

import datetime
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataelem import RawDataElement

from MultiModalSegLib import __version__
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.io.dicom import derived
from MultiModalSegLib.io.dicom.derived import item, short_text
from MultiModalSegLib.io.provenance import algorithm_type
from MultiModalSegLib.spatial.contours import contours_of

_SERIES_NUMBER = 9002
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # retired, but what planning systems expect here
_COPIED_IF_THERE = (
    *("IssuerOfPatientID", "StudyDescription", "PatientIdentityRemoved"),
    *("DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)


def write_rtstruct(
    masks: Iterable[tuple[Structure, Volume]],
    path: Path,
    series: Series,
    provenance: Provenance,
    marks: list[str],
) -> None:
    """Each mask lies on the series' grid. They may overlap, and an empty one gets no contours."""
    source = derived.source_of(series)
    with warnings.catch_warnings(action="ignore"):  # about the source's own values
        dataset = _structure_set(source, series, provenance)
        for number, (structure, mask) in enumerate(masks, 1):
            dataset.StructureSetROISequence.append(
                item(
                    ROINumber=number,
                    ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                    ROIName=short_text(structure.title),
                    ROIDescription=structure.name,
                    ROIGenerationAlgorithm=algorithm_type(provenance.state),
                    ROIGenerationDescription=short_text(provenance.algorithm),
                )
            )
            drawing = item(ReferencedROINumber=number, ROIDisplayColor=list(structure.colour))
            if contours := list(_contours(mask, series)):
                drawing.ContourSequence = contours
            dataset.ROIContourSequence.append(drawing)
            dataset.RTROIObservationsSequence.append(_observation(number, structure))
        derived.save(dataset, marks, mask.grid, path)


def _structure_set(source: pydicom.Dataset, series: Series, provenance: Provenance) -> pydicom.Dataset:
    now = datetime.datetime.now()
    images = [
        item(SeriesInstanceUID=series_uid, ContourImageSequence=list(map(derived.reference_to, slices)))
        for series_uid, slices in derived.slices_by_series(series).items()
    ]
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=images,
    )
    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(None),
        Modality=derived.RTSTRUCT,
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=_SERIES_NUMBER,
        SeriesDescription=short_text(provenance.algorithm or "Segmentation"),
        InstanceNumber=1,
        OperatorsName=None,
        Manufacturer=derived.MAKER,
        ManufacturerModelName=derived.MAKER,
        SoftwareVersions=__version__,
        StructureSetLabel=derived.MAKER,
        StructureSetName="For research use only",
        StructureSetDate=now.strftime("%Y%m%d"),
        StructureSetTime=now.strftime("%H%M%S"),
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    always = (
        "ReferringPhysicianName",
        "StudyInstanceUID",
        "FrameOfReferenceUID",
        "PositionReferenceIndicator",
    )
    for name in (*derived.MAY_BE_EMPTY, *always, *filter(source.__contains__, _COPIED_IF_THERE)):
        setattr(dataset, name, source.get(name))
    dataset.file_meta = pydicom.FileMetaDataset()
    # With explicit value representations, a contour could hold no more than 64 kB.
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def _contours(mask: Volume, series: Series) -> Iterator[pydicom.Dataset]:
    slices, box = derived.slices_by_plane(series, mask.grid), bounding_box(mask.voxels_zyx)
    if not box:
        return
    small = mask.cropped(box)
    for plane, pixels in enumerate(small.voxels_zyx):
        for points_yx in contours_of(pixels):
            contour = item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points_yx))
            if one := slices.get(plane + box[0].start):  # the series may lack a slice
                contour.ContourImageSequence = [derived.reference_to(one, with_frame=True)]
            _put_points(contour, small.grid.to_lps_mm(np.insert(points_yx, 0, plane, axis=1)))
            yield contour


def _put_points(contour: pydicom.Dataset, points_lps_mm: np.ndarray) -> None:
    """As text that pydicom writes unparsed: it would take seconds over a heart's million numbers."""
    text = b"\\".join(b"%.4f" % mm for mm in points_lps_mm.ravel().tolist())
    text += b" " if len(text) % 2 else b""
    tag = pydicom.tag.Tag("ContourData")
    contour[tag] = RawDataElement(tag, "DS", len(text), text, 0, True, True)
    contour.set_original_encoding(True, True, pydicom.charset.default_encoding)


def _observation(number: int, structure: Structure) -> pydicom.Dataset:
    """The type, such as GTV, is left for a planner to choose."""
    observation = item(
        ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=None, ROIInterpreter=None
    )
    if structure.term:
        code = derived.code_of(structure.term.type)
        observation.RTROIIdentificationCodeSequence = [
            item(
                CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning
            )
        ]
    return observation
