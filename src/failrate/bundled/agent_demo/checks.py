"""The demo's check. Importing this file also starts the scripted model.

Every command that loads the demo's spec imports it, so `explain` has a live model to call long
after `failrate demo agent` has exited.
"""

import os
import threading

from failrate import Evidence, Verdict
from failrate.bundled.agent_demo.model import Server

_server = Server()
threading.Thread(target=_server.serve_forever, daemon=True).start()
os.environ["FAILRATE_DEMO_URL"] = _server.url


def refund_is_right(evidence: Evidence) -> Verdict:
    calls = [event for event in evidence.events if event.get("tool") == "refund"]
    refunded, price = sum(call["arguments"]["amount"] for call in calls), evidence.case.expected
    if refunded == price:
        return Verdict(True)
    return Verdict(False, f"refunded ${refunded} for an item that cost ${price}")
