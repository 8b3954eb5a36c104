"""Tests and measures a build of ingot on one device, with nothing installed but PyTorch."""
