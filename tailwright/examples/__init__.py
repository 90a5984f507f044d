"""Simulated data sets whose truth is known. Each function takes a seed, and returns a pandas DataFrame."""

from tailwright.analyses.conditions.examples import challenge_test as challenge_test
from tailwright.analyses.conditions.examples import dose_plate as dose_plate
from tailwright.analyses.dilution.examples import noisy_predictors as noisy_predictors
from tailwright.analyses.sources.examples import recall_survey as recall_survey
from tailwright.models.custom.examples import dose_responses as dose_responses
from tailwright.models.growth.examples import ecoplates as ecoplates
from tailwright.models.growth.examples import growth_curves as growth_curves
from tailwright.models.growth.examples import preservative_trays as preservative_trays
from tailwright.models.regression.examples import plant_cover as plant_cover
from tailwright.models.regression.examples import well_samples as well_samples
from tailwright.models.river.examples import river_samples as river_samples
