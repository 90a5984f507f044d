"""The layout of a Biolog EcoPlate: 31 carbon sources and water, in each of three blocks of four columns."""

import pandas as pd

from tailwright.data.plates.wells import well_name

POLYMER, CARBOHYDRATE, ACID = "polymer", "carbohydrate", "carboxylic acid"
AMINO_ACID, AMINE, PHENOLIC = "amino acid", "amine", "phenolic compound"
WATER = "water"
BLOCK = (
    (
        (WATER, WATER),
        ("β-methyl-D-glucoside", CARBOHYDRATE),
        ("D-galactonic acid γ-lactone", CARBOHYDRATE),
        ("L-arginine", AMINO_ACID),
    ),
    (
        ("pyruvic acid methyl ester", ACID),
        ("D-xylose", CARBOHYDRATE),
        ("D-galacturonic acid", ACID),
        ("L-asparagine", AMINO_ACID),
    ),
    (
        ("Tween 40", POLYMER),
        ("i-erythritol", CARBOHYDRATE),
        ("2-hydroxybenzoic acid", PHENOLIC),
        ("L-phenylalanine", AMINO_ACID),
    ),
    (
        ("Tween 80", POLYMER),
        ("D-mannitol", CARBOHYDRATE),
        ("4-hydroxybenzoic acid", PHENOLIC),
        ("L-serine", AMINO_ACID),
    ),
    (
        ("α-cyclodextrin", POLYMER),
        ("N-acetyl-D-glucosamine", CARBOHYDRATE),
        ("γ-hydroxybutyric acid", ACID),
        ("L-threonine", AMINO_ACID),
    ),
    (
        ("glycogen", POLYMER),
        ("D-glucosaminic acid", ACID),
        ("itaconic acid", ACID),
        ("glycyl-L-glutamic acid", AMINO_ACID),
    ),
    (
        ("D-cellobiose", CARBOHYDRATE),
        ("glucose-1-phosphate", CARBOHYDRATE),
        ("α-ketobutyric acid", ACID),
        ("phenylethylamine", AMINE),
    ),
    (
        ("α-D-lactose", CARBOHYDRATE),
        ("D,L-α-glycerol phosphate", CARBOHYDRATE),
        ("D-malic acid", ACID),
        ("putrescine", AMINE),
    ),
)


def ecoplate_map() -> pd.DataFrame:
    wells = pd.DataFrame(
        [(well_name(row, at), *BLOCK[row][at % 4], str(at // 4 + 1)) for row in range(8) for at in range(12)],
        columns=["well", "substrate", "substrate_class", "block"],
    )
    return wells.assign(control=(wells["substrate"] == WATER).astype("str"))
