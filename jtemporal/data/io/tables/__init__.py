"""Tables of events: CSV, TSV and Excel."""
