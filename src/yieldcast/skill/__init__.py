"""Held-out splits, scores, intervals and applicability."""
