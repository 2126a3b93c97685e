"""What the benchmarks measure with: commands, homes, traffic, load and tables."""
