"""Prints the first documents of a corpus: python examples/first_documents.py CORPUS"""

import sys
import textwrap

import pyarrow.dataset

for document in pyarrow.dataset.dataset(f"{sys.argv[1]}/train").head(3).to_pylist():
    text = textwrap.wrap(document["text"], 100, initial_indent="  ", subsequent_indent="  ", max_lines=4)
    for line in ["", f"{document['url']} ({document['timestamp']})", *text]:
        # Crawled text may hold a terminal's escape codes.
        print("".join(filter(str.isprintable, line)))
