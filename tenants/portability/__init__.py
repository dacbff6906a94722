"""Taking one city out of an installation: its export, its import elsewhere, and its deletion."""
