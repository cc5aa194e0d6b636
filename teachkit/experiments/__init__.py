"""Named experiments that return tables of results."""
