"""Where the graph runs. No text logic lives here."""
