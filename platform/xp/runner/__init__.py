"""The one runner, which enforces the rules that keep scores honest."""
