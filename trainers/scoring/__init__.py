"""Reads the stored state to answer questions. It imports neither River nor Torch."""
