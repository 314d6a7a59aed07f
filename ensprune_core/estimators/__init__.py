"""The public calls and the scikit-learn estimators."""
