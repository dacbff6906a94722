"""The bus's routes. `project.transit.routes` puts them on the router."""
