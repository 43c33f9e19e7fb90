"""How well an image supports a configuration."""
