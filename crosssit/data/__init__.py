"""Corpora in memory, and the tokeniser."""
