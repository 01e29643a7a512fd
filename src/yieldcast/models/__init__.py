"""Learners behind one contract, their tuning and their explanations."""
