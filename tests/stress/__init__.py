"""Long runs, started by hand. The test suite runs a slice of each."""
