"""Scores and intervals, as plain functions."""
