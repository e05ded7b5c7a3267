"""The `Screener` that every door calls, and the `Screening` that it gives."""
