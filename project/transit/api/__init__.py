"""The bus's routes. `project.api` puts them on the router."""
