"""What all parts share. Nothing here imports torch, numba or MOABB."""
