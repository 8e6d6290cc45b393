"""Figures of one model or result, which its own ``plot`` methods call."""
