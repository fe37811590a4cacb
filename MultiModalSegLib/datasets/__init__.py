"""Finding cases in folders, tables and DICOM, and reading them."""
