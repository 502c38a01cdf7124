"""As much of OpenSearch as a trial uses, on loopback: mock_index.py USER:PASSWORD

It prints its port, then a line of JSON for each request. The first part of a request's path says how it misbehaves.
"""

import base64
import json
import sys
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import fmean

INDICES = {}
REFRESH_S = 1


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        _, manner, name, *action = self.path.partition("?")[0].split("/")
        if self.headers.get("Authorization") != "Basic " + base64.b64encode(sys.argv[1].encode()).decode():
            return self.reply(401, {"error": {"reason": "who is this?"}})
        lines = [json.loads(line) for line in body.splitlines()] if name == "_bulk" else []
        if any("_type" in action for line in lines[::2] for action in line.values()) and manner != "typed":
            return self.reply(400, {"error": {"reason": "Action/metadata line contains an unknown parameter [_type]"}})
        if lines and "delete" in lines[0]:
            return self.reply(200, {"errors": False, "items": [{"delete": {"status": 404}}]})
        name = lines[0]["index"]["_index"] if lines else name
        print(json.dumps({"method": self.command, "index": name, "alerts": len(lines) // 2}) + "\n", end="", flush=True)
        if lines:
            return self.bulk(manner, INDICES[name], lines)
        if self.command == "PUT":
            if manner == "taken":
                return self.reply(400, {"error": {"type": "resource_already_exists_exception"}})
            INDICES[name] = {}
        alerts = INDICES.pop(name) if self.command == "DELETE" else INDICES.get(name, {})
        if manner == "dies" and alerts:
            self.close_connection = True
            return None
        if action == ["_refresh"]:
            alerts |= {key: (0, alert) for key, (_, alert) in alerts.items()}
        shown = [alert for searchable, alert in list(alerts.values()) if searchable <= time.time()]
        times = [1000 * datetime.fromisoformat(alert["timestamp"]).timestamp() for alert in shown]
        captured = {"captured": {"value": fmean(times) if times else None}}
        return self.reply(200, {"aggregations": captured} if action == ["_search"] else {"count": len(shown)})

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def bulk(self, manner, alerts, lines):
        if manner == "proxy":
            return self.reply(413, "<html>Request Entity Too Large</html>")
        if manner == "breaker":
            return self.reply(429, {"error": {"reason": "Data too large"}, "status": 429})
        item = {"status": 201}
        if manner == "full":
            item = {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "the queue is full"}}
        else:
            for head, alert in zip(lines[::2], lines[1::2], strict=True):
                alerts[head["index"]["_id"]] = (time.time() + REFRESH_S, alert)
        return self.reply(200, {"errors": "error" in item, "items": [{"index": item}] * (len(lines) // 2)})

    def reply(self, status, answer):
        text = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="mock"')
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def handle_expect_100(self):
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
