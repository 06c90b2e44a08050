"""The index of a ledger, and the view of it as of a moment."""
