"""Fitting, the fitted model, its file and its posterior."""
