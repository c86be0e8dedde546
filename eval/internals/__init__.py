"""Looking inside models and guards: activations, probes, readouts and the steering test."""
