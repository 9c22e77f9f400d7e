"""Checks that ask a command or a listener."""

import socket

SERVER = """
import http.server, sys, time
class Handler(http.server.BaseHTTPRequestHandler):
    def is_refused(self):
        return self.path == "/private" and self.headers["Authorization"] != "Basic YWRhOmFAYg=="
    def do_GET(self):
        self.send_response(404 if self.path == "/missing" else 401 if self.is_refused() else 200)
        self.send_header("Content-Length", "999" if self.path in ("/cut", "/drip") else "15")
        self.end_headers()
        self.wfile.write(b'{"jobs": ["a"]}')
        while self.path == "/drip":
            self.wfile.write(b" ")
            time.sleep(0.05)
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_command(harness):
    harness.expect(
        "true",
        {
            "{command: echo ' 12 ', equals: 12}": "pass",
            "{command: echo 12, equals: 10..20}": "pass",
            "{command: seq 2, equals: [1, 2]}": "pass",
            "{command: sh -c 'echo oops >&2; exit 2', status: 2, prints: ^oops$, equals: ''}": "pass",
            """{command: [echo, '{"a": [1]}'], equals: {a: [1]}}""": "pass",
            """{command: [echo, '{"a": [1]}'], equals: {a: [2]}}""": "fail",
            "{command: 'false'}": "fail: false exited with status 1",
            "{command: echo 12, equals: 1}": 'fail: echo 12 printed "12"',
            "{command: echo 12, prints: '3'}": "fail: echo 12 did not print /3/",
            "{command: 'yes'}": "unknown: not all the output",
        },
    )


def test_a_command_that_hangs_fails_and_is_no_proof_of_the_opposite(harness):
    outcome = harness.run("{timeout: 100ms, steps: [expect: [command: sleep 600, not: {command: sleep 600}]]}")
    assert [each["verdict"] for each in outcome.fails("did not end within").scenario["failures"]] == ["fail", "unknown"]


def test_acked(harness):
    acked = r"acked: '^saved (\d+)', listed_by"
    harness.expect(
        r"printf 'try 1\nsaved 1\ntry 2\nsaved 2\ntry 3\nsaved 3'",
        {
            f"{{{acked}: seq 2, once: true}}": "pass",
            rf"{{{acked}: seq 3, attempted: 'try (\d+)'}}": "pass",
            f"{{{acked}: seq 1}}": "fail: 1 of 2 acknowledged items lost: 2",
            f"{{{acked}: seq 11 12}}": "fail: 2 of 2",
            f"{{{acked}: sh -c 'seq 2 >&2'}}": "fail: 2 of 2",
            f"{{{acked}: sh -c 'seq 2; false'}}": "fail: .*exited with status 1",
            rf"{{{acked}: seq 4, attempted: 'try (\d+)'}}": "fail: listed but never attempted: 4",
            f"{{{acked}: sh -c 'seq 2; seq 1', once: true}}": "fail: listed more than once: 1",
            "{acked: ^stored (.*), listed_by: seq 2}": "unknown: nothing was acknowledged",
        },
    )


def test_what_setup_acknowledged_does_not_count(harness):
    harness.run("{setup: [run: echo ok 1], steps: [expect: {acked: ok (1), listed_by: echo 1}]}").is_unknown("nothing")


def test_port_and_http(harness):
    harness.write("server.py", SERVER)
    outcome = harness.run(
        """
        vars: {url: 'http://localhost:$port'}
        app: $python $here/server.py $port
        steps:
          - launch
          - wait: {port: $port}
          - timeout: 3s
            expect:
              - {http: $url/, contains: jobs, query: 'jobs[0]', equals: a}
              - {http: $url/missing, status: 404}
              - {http: 'http://ada:a%40b@localhost:$port/private'}
              - {http: $url/private, status: 401}
              - {port: $port.other}
              - {http: $url/missing}
              - {http: $url, contains: nope}
              - {http: $url, query: length(jobs), equals: 2}
              - {http: $url/cut}
              - {http: $url/drip}
        """,
        env={"http_proxy": "http://127.0.0.1:9"},
    )
    wanted = ["nothing accepts", "answered 404", "lacks 'nope'", "is 1", "no whole HTTP answer", "answer within"]
    for text, message in zip(wanted, outcome.fails().messages, strict=True):
        assert text in message


def test_a_listener_that_the_run_did_not_start_is_unknown(harness):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        checks = [f"{{port: {port}}}", f"{{http: 'http://127.0.0.1:{port}/'}}", f"{{not: {{port: {port}}}}}"]
        harness.expect("true", dict.fromkeys(checks, "unknown: .*did not start"))
