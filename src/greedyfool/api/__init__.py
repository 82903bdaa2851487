"""The Python interface. Its names are exported by the package itself."""
