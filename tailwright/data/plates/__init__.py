"""Plate readers' exports, plate maps, sample sheets and exclusions, as one long frame."""

from tailwright.data.plates.api import read_plates

__all__ = ["read_plates"]
