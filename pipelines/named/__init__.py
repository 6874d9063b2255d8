"""The files and modules that a recipe names: finding them, reading them, and noticing a change."""
