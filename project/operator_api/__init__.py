"""The operator API, with which the operator's own backend manages all cities and publishes for them."""
