"""Choices among any scikit-learn models: by structural risk, and of the weights that they are given."""
