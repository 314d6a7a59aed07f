"""The public calls and the scikit-learn estimators."""

from .old_pickles import alias_moved_modules

alias_moved_modules()
