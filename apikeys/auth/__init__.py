"""From the text of a key to a caller (`tokens`, `callers`), and what that caller may do (`authorization`)."""
