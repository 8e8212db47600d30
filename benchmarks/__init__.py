"""The harness beside its peers. Run `python -m benchmarks` in the repository."""
