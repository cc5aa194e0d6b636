"""`teachkit dashboard`"""

import socket
import sys
import threading
import time
import webbrowser
from typing import Annotated, Any

from typer import Option

from teachkit._support import paths
from teachkit.cli import _warming

# Streamlit's defaults ask for an e-mail address, send usage statistics and watch every
# imported file.
STREAMLIT_OPTIONS = {
    "server.headless": "true",
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": "false",
    "server.maxUploadSize": "20",  # MB; each upload states its own limit
    "client.toolbarMode": "viewer",
    "runner.magicEnabled": "false",
    # With torch loaded, a full collection after each click stalls every viewer.
    "runner.postScriptGC": "false",
    # On 0.0.0.0 it looks up this machine's public address.
    "logger.hideWelcomeMessage": "true",
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#56B4E9",
}


def dashboard(
    port: Annotated[int, Option(min=1, max=65535)] = 8501,
    host: Annotated[
        str, Option(help="0.0.0.0 serves the whole network, with no password.")
    ] = "127.0.0.1",
    browser: Annotated[
        bool, Option(help="Open it in a browser, when started from a terminal.")
    ] = True,
    prefix: Annotated[
        str | None, Option(help="The path to serve under, behind a proxy: course/kit")
    ] = None,
    warm_up: Annotated[
        bool, Option(help="Compute the default views before the first viewer comes.")
    ] = True,
) -> None:
    """Start the dashboard."""
    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        raise OSError(
            f"cannot serve on {host}, port {port}: {error.strerror}. Try another "
            "--port or --host."
        ) from None
    from streamlit.web.cli import main as streamlit

    threading.Thread(
        target=_announce, args=(host, port, browser, warm_up), daemon=True
    ).start()
    options = STREAMLIT_OPTIONS | {"server.address": host, "server.port": port}
    if prefix is not None:
        options["server.baseUrlPath"] = prefix.strip("/")
    flags = [f"--{name}={value}" for name, value in options.items()]
    streamlit(
        ["run", str(paths.bundled("dashboard") / "app.py"), *flags],
        prog_name="streamlit",
    )


def for_jupyter() -> dict[str, Any]:
    """How jupyter-server-proxy starts the dashboard, at …/teachkit/."""
    options = ["--port={port}", "--prefix={base_url}teachkit", "--no-warm-up"]
    return {
        "command": [
            sys.executable,
            "-m",
            "teachkit",
            "dashboard",
            *options,
            "--no-browser",
        ],
        "absolute_url": True,
        "timeout": 120,
        "launcher_entry": {"title": "teachkit dashboard"},
    }


def _announce(host: str, port: int, browser: bool, warm_up: bool) -> None:
    """Once the server answers and its first view is ready, say where it is."""
    from streamlit import get_option

    host = "localhost" if host in ("0.0.0.0", "::") else host
    while True:
        try:
            socket.create_connection((host, port), timeout=1).close()
            break
        except OSError:
            time.sleep(0.1)
    # The prefix may also come from Streamlit's own variables or settings file.
    prefix = get_option("server.baseUrlPath").strip("/")
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    url = f"{url}/{prefix}".rstrip("/")

    first, *others = _warming.DEFAULT_VIEWS
    if warm_up:
        print("Training the first view…", flush=True)
        _warming.visit(url, [first])
    print(f"The dashboard is at {url} (Ctrl+C stops it)", flush=True)
    if browser and sys.stdout.isatty():
        webbrowser.open(url)
    if warm_up and _warming.visit(url, others):
        print("Every default view is ready.", flush=True)
