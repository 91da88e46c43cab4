"""Analyses as terminal text or HTML."""
