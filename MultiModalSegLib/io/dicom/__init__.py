"""DICOM series in and DICOM SEG out. These modules import pydicom."""
