"""Batches, budgets and the compiled path. Only this package asks for the backend."""
