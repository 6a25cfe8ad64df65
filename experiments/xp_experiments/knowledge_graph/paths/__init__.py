"""A model that follows paths from a query's entity, and has no vector for any entity."""
