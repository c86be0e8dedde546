"""Commands, the study runner and publishing."""
