"""The web app. It shows what the tasks return, with the views that the report uses."""
