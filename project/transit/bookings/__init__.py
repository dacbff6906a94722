"""Bookings: which ride is meant, whether there is room, and what follows from a booking."""
