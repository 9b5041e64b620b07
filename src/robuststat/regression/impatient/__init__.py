"""Impatient Learning: descent on all folds at once, stopped when the held-out rows stop gaining."""
