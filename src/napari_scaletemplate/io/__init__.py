"""Image files and landmark formats."""
