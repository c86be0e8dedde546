"""Packaged YAML: studies, arms, sources, guard formats and accelerate configs."""
