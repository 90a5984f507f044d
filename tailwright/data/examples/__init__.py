"""Simulated data whose truth is known."""

from tailwright.data.examples.assays import dose_responses as dose_responses
from tailwright.data.examples.growth import ecoplates as ecoplates
from tailwright.data.examples.growth import growth_curves as growth_curves
from tailwright.data.examples.growth import preservative_trays as preservative_trays
from tailwright.data.examples.proportions import plant_cover as plant_cover
from tailwright.data.examples.redress import noisy_predictors as noisy_predictors
from tailwright.data.examples.river import river_samples as river_samples
from tailwright.data.examples.sources import recall_survey as recall_survey
