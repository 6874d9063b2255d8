"""The rules of C4, one a file, as functions over batches of pages."""
