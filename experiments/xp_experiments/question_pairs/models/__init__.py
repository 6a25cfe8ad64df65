"""The siamese network, and the wrapper that lets the label graph correct any model."""
