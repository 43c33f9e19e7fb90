"""Landmark formats, a module each."""
