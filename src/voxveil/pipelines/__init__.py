"""Beam pipelines: thin wrappers round plain functions of one row."""
