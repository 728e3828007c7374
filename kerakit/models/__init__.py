"""The public models, and the base classes that they share."""
