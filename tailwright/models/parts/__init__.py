"""What models share: priors, formulas, families, group effects and the state-space op."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, ["families"])  # for tw.families
