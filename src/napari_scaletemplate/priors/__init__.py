"""What configurations are plausible before the image is seen."""
