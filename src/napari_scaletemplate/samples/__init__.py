"""The bundled sample data."""
