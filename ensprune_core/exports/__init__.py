"""A pruned model in a format to deploy in, with its preprocessing folded in, and checked."""
