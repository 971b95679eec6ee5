"""A two-class model for each label."""
