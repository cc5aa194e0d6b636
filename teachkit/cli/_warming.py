"""The dashboard's first viewer is itself, so that a room finds the caches full."""

import gc
from collections.abc import Iterable

# A page, and the settings in its link. Text is left out, because it would train.
DEFAULT_VIEWS = (
    ("", ""),
    ("", "dataset=balanced"),
    ("train", ""),
    ("attack", ""),
    ("theorem", ""),
    ("results", ""),
    ("audit", ""),
    ("", "dataset=bands"),
    ("", "dataset=moons"),
    ("", "dataset=blobs"),
    ("results", "view=question"),
    ("results", "view=verdicts"),
)


def visit(url: str, views: Iterable[tuple[str, str]]) -> bool:
    """Open each view as a browser would, to its end. Returns whether all went well."""
    from streamlit.proto.BackMsg_pb2 import BackMsg
    from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

    address = f"ws{url.removeprefix('http')}/_stcore/stream"
    try:
        for page, settings in views:
            request = BackMsg()
            request.rerun_script.page_name = page
            request.rerun_script.query_string = settings
            with connect(address, proxy=None, max_size=None, open_timeout=60) as server:
                server.send(request.SerializeToString())
                while True:
                    reply = ForwardMsg.FromString(server.recv(300, decode=False))
                    ended = reply.HasField("script_finished")
                    if ended and reply.script_finished == reply.FINISHED_SUCCESSFULLY:
                        break
    except (OSError, WebSocketException) as error:
        print(f"The default views could not be prepared: {error}", flush=True)
        return False
    gc.freeze()  # a full collection would walk all of torch, and stall every viewer
    return True
