"""Speed beside baselines: `python -m benchmarks`. The scripts in studies/ measure quality."""
