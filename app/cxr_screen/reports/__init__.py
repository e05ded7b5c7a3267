"""A result as JSON, an overlay, DICOM objects or FHIR."""
