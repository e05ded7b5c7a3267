"""Films in from a PACS and results out to it, whatever the transport."""
