"""Calibration, metrics and reports: pure functions of score tables."""
