"""Steps that predict with a supervised fastText model, and the kernels that do so without the library."""
