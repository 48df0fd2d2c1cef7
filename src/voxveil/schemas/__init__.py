"""Each table defined once, with the checks that stages run on it."""
