"""GTFS in and out. `tables` maps its files to the models, for both directions."""
