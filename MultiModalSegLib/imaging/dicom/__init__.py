"""DICOM series in and DICOM SEG out. Only `series` and `choice` import without pydicom."""
