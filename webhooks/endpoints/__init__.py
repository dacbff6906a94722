"""Where events go: editing endpoints, the rules of who receives what, their health, and the receiver check."""
