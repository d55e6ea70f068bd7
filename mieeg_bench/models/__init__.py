"""The networks, as braindecode models."""
