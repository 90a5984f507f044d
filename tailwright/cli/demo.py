"""`tailwright demo`."""

from argparse import Namespace
from functools import partial

from tailwright.cli.folder import Folder, write_csv
from tailwright.cli.growth import OUTPUTS, Columns, analyse
from tailwright.data.examples import preservative_trays
from tailwright.models.growth import Gompertz

DATA_FILE = "simulated_readings.csv"


def run(options: Namespace) -> None:
    folder = Folder(options.out, [*OUTPUTS, DATA_FILE])
    print("Two simulated trays of sausage meat, with sulphite and with rosemary, on a faulty reader.\n")
    trays, columns = preservative_trays(options.seed), Columns("hours", "reading", "well", "plate")
    batch, writers = analyse([trays], columns, Gompertz("hours", "reading"), options, saturation=2.4)
    folder.write(writers | {DATA_FILE: partial(write_csv, trays)})
    print(f"{batch}\n\nWrote {options.out / 'report.html'}, with the tables and the readings beside it.")
