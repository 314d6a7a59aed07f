"""Working on a `TreeEnsemble`: the compiled predictor, structural checks and probe rows."""
