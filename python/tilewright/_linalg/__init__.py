"""Builds the linalg text that the fusion compiler takes. It knows no array library."""
