"""Results and labels, to figures, a report and a site's thresholds."""
