"""`tailwright demo`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from tailwright.analyses.growth_study.arguments import add_analysis_options
from tailwright.analyses.growth_study.command import OUTPUTS as OUTPUTS
from tailwright.analyses.growth_study.command import analyse, publish
from tailwright.fitting.command import Write, write_csv
from tailwright.models.growth.examples import ecoplates

DATA_FILE = "simulated_readings.csv"
AS_GROWTH = ("--compare", "preservative", "--saturation", "2.4")


def run(options: Namespace, write: Write) -> bool:
    print("Six simulated EcoPlates of sausage meat, three for each of two preservatives, on a faulty reader.")
    print("In truth, sulphite delays growth by 10 hours and lowers it to 0.7 of that with rosemary.\n")
    growth = ArgumentParser()
    add_analysis_options(growth)
    growth.parse_args(AS_GROWTH, options)
    plates = ecoplates(seed=options.seed)
    # One of each plate's three blocks has every substrate, and a first answer should come soon.
    plates = plates[plates["well"].str[1:].astype(int) <= 4].reset_index(drop=True)
    data = {DATA_FILE: partial(write_csv, plates)}
    return publish(analyse(plates, options), options, lambda results: write({**results, **data}), last=True)
