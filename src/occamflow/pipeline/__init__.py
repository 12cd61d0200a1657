"""What stands behind the rules in workflow/rules: their steps, their digests and the session."""
