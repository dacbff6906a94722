"""The pages of a person rather than of a city: signing in, passwords, the second step, invitations."""
