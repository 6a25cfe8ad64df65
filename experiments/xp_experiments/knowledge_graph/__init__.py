"""Knowledge graphs: rank every entity as the missing head or tail of a fact."""
