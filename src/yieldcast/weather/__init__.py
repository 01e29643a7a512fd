"""Daily weather and soil from any provider."""
