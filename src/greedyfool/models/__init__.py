"""One adapter a back end. `loading.load_model` picks it."""
