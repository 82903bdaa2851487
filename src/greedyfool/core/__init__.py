"""Images, edits, goals, results and errors: the NumPy vocabulary of every other layer."""
