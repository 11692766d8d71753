"""The Vega-Lite version that charts are written for: the newest that JupyterLab renders."""

VEGA_LITE_VERSION = "5.21"
VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"
VEGA_LITE_SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"
