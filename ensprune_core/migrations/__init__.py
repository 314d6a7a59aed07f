"""All that knows an older stored format. The rest of the code knows today's only.

Each function takes what was stored, as plain data, and returns it as today's release stores it.
"""

#: The version of each format that is written today.
VERSIONS = {"model": 3, "selection": 3, "policy": 1, "study": 2}
