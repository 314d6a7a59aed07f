"""Running a method on the selection rows, to a size, a budget or a tolerance."""
