"""Sources, ladders, splits, decontamination and arm mixtures."""
