"""Alert targets on loopback: a webhook that records, and Slack and PagerDuty as documented."""

import html
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T000/B000/s3cr3tPathOfTheHook"


class Hook:
    """Keeps the bodies that it accepts. `replies` are used up first: (status, headers, body)."""

    def __init__(self):
        self.accepted, self.headers, self.arrivals, self.replies = [], [], [], []
        self.answering = threading.Event()
        self.answering.set()
        self._port = 0
        self.start()
        self.url = f"http://127.0.0.1:{self._port}/services/{SECRET}"

    def judge(self, body):
        return 200, {}, "ok"

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.arrivals.append(time.monotonic())
                hook.answering.wait()
                status, headers, text = hook.replies.pop(0) if hook.replies else hook.judge(body)
                if status in (200, 202):
                    hook.headers.append(self.headers)
                    hook.accepted.append(body)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(text)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        self._port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def alerts(self):
        return [alert for body in self.accepted for alert in body["alerts"]]

    @property
    def story(self):
        return [(alert["id"], alert["reason"] or alert["status"]) for alert in self.alerts]


class Slack(Hook):
    """One message a second, 50 blocks, 150 characters in a header and 3,000 in other text."""

    seconds_between = 1.0

    def __init__(self):
        self.refused = []
        self._accepted_at = float("-inf")
        super().__init__()

    def judge(self, body):
        if problem := invalid_for_slack(body):
            self.refused.append(problem)
            return 400, {}, problem
        if time.monotonic() - self._accepted_at < self.seconds_between:
            self.refused.append("rate_limited")
            return 429, {"Retry-After": 1}, "rate_limited"
        self._accepted_at = time.monotonic()
        return 200, {}, "ok"

    @property
    def titles(self):
        blocks = (block for body in self.accepted for block in body["blocks"])
        return [html.unescape(b["text"]["text"]) for b in blocks if b["type"] == "header"]


class PagerDuty(Hook):
    """The Events API v2. `open` has the payload of each open alert, by its dedup key."""

    KEY = "0123456789abcdef0123456789abcdef"

    def __init__(self):
        self.open = {}
        super().__init__()

    def judge(self, body):
        payload, action = body.get("payload", {}), body.get("event_action")
        is_valid = action == "resolve" or (
            action == "trigger"
            and 1 <= len(payload.get("summary", "")) <= 1024
            and payload.get("source")
            and payload.get("severity") in ("critical", "error", "warning", "info")
            and all(link.get("href") for link in body.get("links", []))
        )
        fits = len(json.dumps(body)) <= 512 * 1024 and len(body["dedup_key"]) <= 255
        if not (is_valid and fits and body.get("routing_key") == self.KEY):
            return 400, {}, '{"status": "invalid event"}'
        if action == "trigger":
            self.open.setdefault(body["dedup_key"], payload)
        else:
            self.open.pop(body["dedup_key"], None)
        return 202, {}, '{"status": "success"}'


def invalid_for_slack(body):
    if not body.get("text") and not body.get("blocks"):
        return "no_text"
    if len(body.get("text", "")) > 40_000:
        return "invalid_payload"
    blocks = body.get("blocks", [])
    return None if len(blocks) <= 50 and all(map(_is_valid, blocks)) else "invalid_blocks"


def _is_valid(block):
    texts = _texts_of(block)
    if block["type"] == "header":
        return texts[0]["type"] == "plain_text" and 1 <= len(texts[0]["text"]) <= 150
    return (
        block["type"] in ("section", "context")
        and 1 <= len(texts) <= 10
        and all(1 <= len(text["text"]) <= 3000 for text in texts)
        and not any(("emoji" if t["type"] == "mrkdwn" else "verbatim") in t for t in texts)
    )


def _texts_of(block):
    return block["elements"] if block["type"] == "context" else [block["text"]]


def text_objects(body):
    return [text for block in body["blocks"] for text in _texts_of(block)]


def shown(body):
    return "\n".join(html.unescape(text["text"]) for text in text_objects(body))


def control_sequences(body):
    """What Slack would turn into links and mentions."""
    texts = [body["text"], *(text["text"] for text in text_objects(body))]
    return [found for text in texts for found in re.findall(r"<(.*?)>", text, re.DOTALL)]
