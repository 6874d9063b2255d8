"""Looking at a finished corpus: explain, report, verify, show and export."""
