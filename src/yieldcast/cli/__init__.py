"""The `yieldcast` command."""
