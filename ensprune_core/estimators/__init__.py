"""Running a method: on outputs, on a fitted pool, or as a scikit-learn estimator."""
