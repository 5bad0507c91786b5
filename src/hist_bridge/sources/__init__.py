"""One adapter per agent. Nothing outside this package and `hosts` knows a vendor."""
