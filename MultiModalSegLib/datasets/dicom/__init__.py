"""Cases from DICOM files. Importing these modules loads pydicom."""
