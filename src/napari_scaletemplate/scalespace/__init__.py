"""Gaussian and morphological scale spaces, their features and cores."""
