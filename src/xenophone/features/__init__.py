"""The front end and channel simulation."""
