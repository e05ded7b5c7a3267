"""Other ways to serve chest films. They need the `peers` and `train` extras."""
