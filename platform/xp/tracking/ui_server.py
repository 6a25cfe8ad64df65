"""The process behind `xp ui`: MLflow's own application, whose first page sets xp's view."""

import os
import sys
from pathlib import Path

import uvicorn
from flask import Response, request
from mlflow.server import app as pages
from mlflow.server.fastapi_app import app
from mlflow.server.handlers import initialize_backend_stores

from xp.tracking import views


def serve(host: str, port: int, experiment_id: str) -> None:
    @pages.before_request
    def first_page() -> Response | None:
        if request.path != "/":
            return None
        page = Path(str(pages.static_folder), "index.html").read_text(encoding="utf-8")
        return Response(page.replace("<head>", f"<head>{views.remembering_script(experiment_id)}"))

    uris = os.environ["MLFLOW_TRACKING_URI"], os.environ["MLFLOW_REGISTRY_URI"]
    initialize_backend_stores(*uris, os.environ["MLFLOW_DEFAULT_ARTIFACT_ROOT"])
    uvicorn.run(app, host=host, port=port, log_level="warning")


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
