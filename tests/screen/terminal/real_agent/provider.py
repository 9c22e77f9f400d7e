"""A mock of OpenAI's chat completions on loopback. It streams numbered tokens, and logs each just before it is sent.

Usage: provider.py PORT TOKENS
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

PORT, TOKENS = map(int, sys.argv[1:])
SECONDS_BETWEEN_TOKENS = 0.05


class Completions(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for number in range(1, TOKENS + 1):
            time.sleep(SECONDS_BETWEEN_TOKENS)
            print(f"sent {number}", flush=True)
            self.send_choice(delta={"content": f"tok{number} "})
        self.send_choice(delta={}, finish_reason="stop")
        self.wfile.write(b"data: [DONE]\n\n")

    def send_choice(self, **choice):
        self.wfile.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())


server = HTTPServer(("127.0.0.1", PORT), Completions)
print("listening", flush=True)
server.serve_forever()
