"""A process in continuous time within each series: its record, pilot, graph and paths."""
