"""Images to try things on: generated phantoms with a known truth, and real brain MR."""

from .phantoms import NAMES as PHANTOM_NAMES
from .phantoms import Phantom, phantoms

__all__ = ["PHANTOM_NAMES", "Phantom", "phantoms"]
