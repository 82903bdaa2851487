"""How visible a change is: one measure a file."""
