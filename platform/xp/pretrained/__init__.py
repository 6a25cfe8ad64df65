"""Models from the Hugging Face hub or a folder, cut into frozen and tuned layers."""
