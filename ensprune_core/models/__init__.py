"""A user's model: unwrapped, opened by its adapter, rebuilt smaller and checked."""
