"""What a stored model needs to be served and judged, apart from MLflow."""
