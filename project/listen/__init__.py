"""`stadttor listen`: a client of the event feed. It runs without settings, a database or a data folder."""
