"""Voice cloners. Each runs as a process of its own, since their dependencies conflict."""
