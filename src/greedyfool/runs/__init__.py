"""Inputs, labels, checks, the run folder, resuming and Ray. No layer below this one writes a file."""
