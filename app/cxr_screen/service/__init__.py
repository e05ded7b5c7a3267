"""What every network door shares: admission, metrics, and threads that wait for workers."""
