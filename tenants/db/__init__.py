"""Plain SQL, locks and large changes in small transactions, for both databases."""
