"""Running a method on the selection rows: options, judges, budgets and tolerance."""
