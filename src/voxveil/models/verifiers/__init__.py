"""Speaker verifiers. Importing one imports PyTorch."""
