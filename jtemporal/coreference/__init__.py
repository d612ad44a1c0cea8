"""Event coreference, within a text and across texts: a classifier of pairs, and clustering."""
