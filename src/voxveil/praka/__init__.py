"""PRAKA: counting which words users hold sensitive, without learning whose they are."""
