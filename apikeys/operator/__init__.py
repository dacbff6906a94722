"""Operator keys, which open the operator API and belong to no city, and the base of that API's views."""
