"""Binary energies and their minimum cut. Nothing here knows about images."""

from .energy import BinaryEnergy
from .neighbourhood import Offset, neighbourhood
from .sites import Sites
from .solve import Cut, minimize

__all__ = ["BinaryEnergy", "Cut", "Offset", "Sites", "minimize", "neighbourhood"]
