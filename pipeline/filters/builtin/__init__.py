"""One module a filter, under the name that a chain uses for it."""
