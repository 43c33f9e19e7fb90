"""Qt controls and their wiring; no mathematics."""
