"""How the calls of a user's log likelihood are shared among processes and kept on file."""
