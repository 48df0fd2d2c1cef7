"""The cloner's side of the protocol. It needs the standard library only, to run in any Python."""

import json
import os
import sys
import traceback
from collections.abc import Callable

Clone = Callable[[dict[str, str]], None]


def serve(load: Callable[[], Clone]) -> None:
    """Answers requests until stdin ends. `load` gives a function that writes request["output"]."""
    # Libraries print as they please, so replies get the only handle on the real stdout.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    clone = load()
    print(json.dumps({"ready": True}), file=replies, flush=True)
    for line in sys.stdin:
        reply: dict[str, object] = {"ok": True}
        try:
            clone(json.loads(line))
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)
