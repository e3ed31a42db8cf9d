"""The front end of the mixture models."""
