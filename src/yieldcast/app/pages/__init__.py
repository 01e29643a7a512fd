"""What each address of the app answers, a file a page."""
