"""What `xp check` looks for, before any model is trained."""
