"""Attacking what would ship: trials, figures, gates and the report."""
