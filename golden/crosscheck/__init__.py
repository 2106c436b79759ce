"""Compares the golden files with other implementations. It shares no code with the generator."""

# PyTorch needs its own, newer libstdc++, so it must load before a wheel brings in the system's.
import torch  # noqa: F401
