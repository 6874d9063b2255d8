"""The two filters of Gopher (Rae et al., 2021), as datatrove reads the paper."""
