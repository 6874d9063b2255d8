"""Recipes: the named ones, how they are loaded and changed, and how one is made ready to run."""
