"""The two filters of Gopher (Rae et al., 2021), and the word splitting that they share."""
