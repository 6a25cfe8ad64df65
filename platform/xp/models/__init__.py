"""Models, and what lets any scikit-learn estimator or torch module stand as one."""
