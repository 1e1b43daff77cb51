"""How far to trust a result, and what it shows."""
