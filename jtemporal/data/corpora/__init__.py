"""A file for each public corpus, with its credit, pins, splits and reader.

``registry.py`` finds each by itself, and ``download.py`` fetches it. docs/corpora.md shows how to add one.
"""
