"""Pose search, moves and diagnostics."""
