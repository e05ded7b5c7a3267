"""Speed measurements, and the films and processes that they share with the tests."""
