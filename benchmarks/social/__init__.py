"""The parts of the social benchmarks."""
