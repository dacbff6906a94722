"""People: who belongs to a city, and how they sign in."""
