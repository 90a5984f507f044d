"""The layout of a Biolog EcoPlate: 31 carbon sources and water, in each of three blocks of four columns."""

import pandas as pd

from tailwright.data.plates.wells import WELLS

SUBSTRATES = (
    ("water", "β-methyl-D-glucoside", "D-galactonic acid γ-lactone", "L-arginine"),
    ("pyruvic acid methyl ester", "D-xylose", "D-galacturonic acid", "L-asparagine"),
    ("Tween 40", "i-erythritol", "2-hydroxybenzoic acid", "L-phenylalanine"),
    ("Tween 80", "D-mannitol", "4-hydroxybenzoic acid", "L-serine"),
    ("α-cyclodextrin", "N-acetyl-D-glucosamine", "γ-hydroxybutyric acid", "L-threonine"),
    ("glycogen", "D-glucosaminic acid", "itaconic acid", "glycyl-L-glutamic acid"),
    ("D-cellobiose", "glucose-1-phosphate", "α-ketobutyric acid", "phenylethylamine"),
    ("α-D-lactose", "D,L-α-glycerol phosphate", "D-malic acid", "putrescine"),
)
CLASSES = {
    "water": ("A1",),
    "polymer": ("C1", "D1", "E1", "F1"),
    "carbohydrate": ("A2", "A3", "B2", "C2", "D2", "E2", "G1", "G2", "H1", "H2"),
    "carboxylic acid": ("B1", "B3", "E3", "F2", "F3", "G3", "H3"),
    "amino acid": ("A4", "B4", "C4", "D4", "E4", "F4"),
    "amine": ("G4", "H4"),
    "phenolic compound": ("C3", "D3"),
}


def ecoplate_map() -> pd.DataFrame:
    classes = {well: name for name, wells in CLASSES.items() for well in wells}
    rows = [
        (WELLS[row, at], SUBSTRATES[row][at % 4], classes[WELLS[row, at % 4]], str(at // 4 + 1))
        for row in range(8)
        for at in range(12)
    ]
    wells = pd.DataFrame(rows, columns=["well", "substrate", "substrate_class", "block"])
    return wells.assign(control=(wells["substrate"] == "water").astype("str"))
