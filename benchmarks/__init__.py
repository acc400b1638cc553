"""Speed, memory and model quality, with peers side by side: python -m benchmarks --help."""
