"""Images to try things on: generated phantoms with a known truth, and real brain MR."""

from .brain import Ventricles, brain, ventricles
from .phantoms import NAMES as PHANTOM_NAMES
from .phantoms import Phantom, phantoms

__all__ = ["PHANTOM_NAMES", "Phantom", "Ventricles", "brain", "phantoms", "ventricles"]
