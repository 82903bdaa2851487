"""The parts of the default search. docs/methods.md explains how they fit."""
