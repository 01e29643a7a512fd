"""The published methods, each a short recipe of shared parts."""
