"""`importdata`: cities, applications, keys and endpoints from another system."""
