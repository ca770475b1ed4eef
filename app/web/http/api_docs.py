"""The interactive API reference at `/docs`, served without a CDN."""

from fastapi import APIRouter, FastAPI, Request
from fastapi.docs import OpenAPIURLDep
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from markupsafe import Markup

ASSETS_NAME = "swagger_assets"
# Without `validatorUrl: null`, the page would send the schema to swagger.io for validation.
PAGE = Markup("""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Meterhound API</title>
<link rel="icon" href="{assets}favicon.png">
<link rel="stylesheet" href="{assets}swagger-ui.css">
<div id="swagger-ui" data-url="{openapi_url}"></div>
<script src="{assets}swagger-ui-bundle.js"></script>
<script>
const domNode = document.getElementById("swagger-ui");
SwaggerUIBundle({{
  domNode, url: domNode.dataset.url, deepLinking: true, showExtensions: true, validatorUrl: null,
}});
</script>
</html>""")

router = APIRouter()


@router.get("/docs")
async def render_api_docs(request: Request, openapi_url: OpenAPIURLDep) -> HTMLResponse:
    """Render Swagger UI for the application's schema."""
    assets = request.url_for(ASSETS_NAME, path="/").path
    return HTMLResponse(PAGE.format(assets=assets, openapi_url=openapi_url))


def mount_api_docs_assets(app: FastAPI) -> None:
    """Serve the copy of Swagger UI that the `fastapi-offline` package contains."""
    assets = StaticFiles(packages=[("fastapi_offline", "static")])
    app.mount("/static-offline-docs", assets, name=ASSETS_NAME)
