"""Times ingot and PyTorch side by side. `bench/run` is the entry point."""
