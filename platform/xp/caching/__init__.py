"""A cache keyed on data, parameters and code, so that it is never stale."""
