"""Turns what users have into arrays, and back. Nothing here imports Keras."""
