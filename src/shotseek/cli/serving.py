"""The serve command."""

import os
from typing import Annotated

from typer import Option, launch

from shotseek.cli import options
from shotseek.cli.output import note


def serve(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token: $SHOTSEEK_TOKEN, or a new one.")
    ] = "127.0.0.1",
    browse: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    weights: options.WeightsFile = None,
    answerer: Annotated[str | None, Option(metavar="SPEC", help="The model for questions.")] = None,
    endpoint: options.Endpoint = None,
    preset: options.Preset = None,
    library: options.LibraryFolder = None,
    config: options.Config = None,
    device: options.Device = None,
) -> None:
    """Search, watch, judge and export in a browser, or over HTTP."""
    from shotseek.web import server

    opened = options.open_library(locals())

    def ready(address: str) -> None:
        print(address, flush=True)
        note(f"Serving {opened.folder} at that address. Stop with Ctrl+C.")
        if browse:
            launch(address)

    token = os.environ.get("SHOTSEEK_TOKEN")
    server.serve(opened, host=host, port=port, token=token, weights=weights, ready=ready)
