"""The parts that the report and the app both show. `templates/panels.html.j2` lays them out."""
