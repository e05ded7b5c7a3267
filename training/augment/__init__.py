"""Random changes that mimic other hospitals, sicker patients and careless exports."""
