"""Management zones, and a prescription with the user's rate for each."""
