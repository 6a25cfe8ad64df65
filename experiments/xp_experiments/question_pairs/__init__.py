"""Do two questions mean the same? After team moka_tree's solution of the third Mojing Cup."""
