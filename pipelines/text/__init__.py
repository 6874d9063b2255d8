"""UTF-8 text in arrays, and what the kernels need to work on it."""
