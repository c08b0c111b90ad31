"""Holding a task: its lease, its steps, its failure, and the pool that claims it."""
