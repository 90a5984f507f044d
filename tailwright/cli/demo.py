"""`tailwright demo`."""

from argparse import Namespace

from tailwright.cli.folder import check_folder, write_csv
from tailwright.cli.growth import Columns, analyse
from tailwright.data.examples import preservative_trays
from tailwright.models import Gompertz

DATA_FILE = "simulated_readings.csv"


def run(options: Namespace) -> None:
    check_folder(options.out, also=[DATA_FILE])
    print(
        "Two simulated trays of sausage meat, one with sulphite and one with rosemary, on a faulty reader.\n"
    )
    trays = preservative_trays(options.seed)
    analyse(
        [trays],
        Columns("hours", "reading", "well", "plate"),
        Gompertz("hours", "reading"),
        options,
        saturation=2.4,
    )
    write_csv(trays, options.out / DATA_FILE)
    print(f"The readings are in {options.out / DATA_FILE}, laid out as `tailwright growth` takes them.")
