"""The learned labeller: a small network settles each pixel near the located outlines."""
