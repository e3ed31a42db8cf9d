"""A recipe's conf files and stages."""
