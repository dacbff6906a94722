"""The record of what was sent: the log, missed events, sending again, and retention."""
