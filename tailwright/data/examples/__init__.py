"""Simulated data whose truth is known."""

from tailwright.data.examples.growth import ecoplates as ecoplates
from tailwright.data.examples.growth import growth_curves as growth_curves
from tailwright.data.examples.growth import preservative_trays as preservative_trays
from tailwright.data.examples.proportions import plant_cover as plant_cover
