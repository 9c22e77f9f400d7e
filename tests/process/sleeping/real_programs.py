"""Real programs sleep for eight hours. `./dev sleepers` runs these; it needs root and Debian 12.

Each program must still work afterwards. Where it can tell the time, it must also show that the time has passed.
"""

import os
from pathlib import Path

import pytest

REDIS = """
    app: redis-server --port $port --bind 127.0.0.1 --save ''
    steps:
      - launch
      - wait: Ready to accept
      - shell: redis-cli -p $port set brief 1 ex 3600; redis-cli -p $port set lasting 1 ex 86400
      - suspend: 8h
      - run: redis-cli -p $port save
      - shell: test "$(redis-cli -p $port keys '*')" = lasting
      - quit
"""
MEMCACHED = r"""
    app: memcached -u nobody -l 127.0.0.1 -p $port
    steps:
      - launch
      - wait: {port: $port}
      - write: ask.py
        text: |
          import socket, sys
          server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
          server.sendall("".join(f"{line}\r\n" for line in sys.argv[2:]).encode())
          print(server.recv(999))
      - shell: $python ask.py $port 'set brief 0 3600 1' x | grep STORED
      - suspend: 8h
      - shell: $python ask.py $port 'set later 0 3600 1' x | grep STORED
      - shell: $python ask.py $port 'get later' | grep VALUE
      # memcached keeps time by the monotonic clock, so its items do not age in a sleep.
      - shell: $python ask.py $port 'get brief' | grep VALUE
      - quit
"""
POSTGRES = """
    app: {command: $postgres/postgres -D db -k $tmp -h '' -F, user: nobody}
    steps:
      - run: runuser -u nobody -- $postgres/initdb -D db --no-sync --locale=C --auth=trust
      - launch
      - wait: ready to accept
      - run: $psql 'create table began as select now()'
      - suspend: 8h
      - shell: test $($psql 'select extract(hour from now() - now) from began') = 8
      - run: $psql checkpoint
      - crash
      - launch
      - wait: ready to accept
      - shell: test $($psql 'select extract(hour from now() - now) from began') = 8
      - quit
""".replace("$psql", "$postgres/psql -h $tmp -U nobody -d postgres -XAtqc")
NGINX = """
    app: $unpacked/usr/sbin/nginx -p $data -c nginx.conf -e stderr
    steps:
      - write: nginx.conf
        text: |
          daemon off; user root; pid nginx.pid; events {}
          http {
            access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
            uwsgi_temp_path t; scgi_temp_path t;
            server { listen 127.0.0.1:$port; return 200 $$msec; }
          }
      - write: ask.py
        text: |
          import http.client, sys
          (server := http.client.HTTPConnection("127.0.0.1", sys.argv[1])).request("GET", "/")
          print(int(float(server.getresponse().read())))
      - launch
      - wait: {port: $port}
      - shell: $python ask.py $port > began
      - suspend: 8h
      - shell: test $(( ($($python ask.py $port) - $(cat began)) / 3600 )) = 8
      - quit
"""
TMUX = """
    app: tmux -S $tmp/socket -f /dev/null new-session sh
    steps:
      - launch
      - wait: {on_terminal: '0:sh'}
      - shell: tmux -S $tmp/socket display -p %s > began
      - suspend: 8h
      - send: "echo $$((6 * 7))\\n"
      - wait: {on_terminal: '(?m)^42'}
      - shell: test $(( ($(tmux -S $tmp/socket display -p %s) - $(cat began)) / 3600 )) = 8
"""
VIM = """
    app: vim --clean notes.txt --cmd 'let began = localtime()'
    steps:
      - {write: notes.txt, text: ""}
      - launch
      - wait: {on_terminal: notes.txt}
      - suspend: 8h
      # Vim would refuse to write if the file's time seemed to have changed.
      - send: ":call setline(1, (localtime() - began) / 3600) | wq\\r"
      - wait: {exit: 0}
      - shell: test $(cat notes.txt) = 8
"""
JAVA = """
    app: java -XX:-UsePerfData Alarm.java
    steps:
      - write: Alarm.java
        text: |
          import java.util.concurrent.locks.LockSupport;
          class Alarm {
            public static void main(String[] arguments) throws Exception {
              long began = System.currentTimeMillis(), due = began + 3600_000;
              System.out.println("ready");
              while (System.currentTimeMillis() < due) LockSupport.parkUntil(due);
              Thread.sleep(100);
              LockSupport.parkUntil(System.currentTimeMillis() + 100);
              System.out.println("rang after " + (System.currentTimeMillis() - began) / 3600_000);
            }
          }
      - launch
      - wait: ready
      - suspend: 8h
      - wait: rang after 8
      - wait: {exit: 0}
"""
FFMPEG = """
    app: ffmpeg -re -f lavfi -i testsrc=size=64x64:rate=10:duration=4 -c:v mpeg4 out.mkv
    steps:
      - launch
      - wait: 'Output #0'
      - suspend: 8h
      - wait: {exit: 0}
      - expect: {media: out.mkv, frames: 40, frozen: 1s}
"""
CHROMIUM = """
    app:
      command: >-
        chromium --no-sandbox --remote-debugging-port=0 --no-first-run --password-store=basic --no-proxy-server
        --disable-background-networking '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'
        http://127.0.0.1:$port/
    steps:
      - {write: index.html, text: <h1>A page that sleeps</h1>}
      - start: $python -m http.server --bind 127.0.0.1 $port
      - wait: {port: $port}
      - launch
      - wait: {screen: green, text: sleeps}
      - eval: began = Date.now(); document.cookie = "brief=1; max-age=3600"; document.cookie = "kept=1; max-age=86400"
      - snapshot: evening
      - suspend: 8h
      - wait: {js: document.cookie, equals: kept=1}
      - wait: {js: fetch("/").then((answer) => answer.ok)}
      - expect:
          - {js: Math.floor((Date.now() - began) / 3600e3), equals: 8}
          - {reloads: 0, since: evening}
          - screen: green
"""
WEBKIT = """
    app: {command: $webkit file://$data/index.html, display: true}
    steps:
      - write: index.html
        text: |
          <h1>A page that sleeps</h1><textarea></textarea>
          <script>
            const began = Date.now();
            setInterval(() => Date.now() - began > 8 * 3600e3 && console.log("morning has come"), 100);
            console.log("evening");
          </script>
      - launch: --enable-write-console-messages-to-stdout=true
      - wait: evening
      - suspend: 8h
      - wait: morning has come
      - wait: {screen: green}
"""
EDITOR = """
    app: {command: %s notes.txt, display: true}
    steps:
      - {write: notes.txt, text: "Some notes, written in the evening.\\n"}
      - launch
      - wait: {screen: green}
      - suspend: 8h
      - type: morning
      - press: Control+s
      - wait: {file: notes.txt, contains: morning}
      - expect: {screen: green}
"""
ETCD = """
    app: >-
      $unpacked/usr/bin/etcd --listen-client-urls http://127.0.0.1:$port --advertise-client-urls http://127.0.0.1:$port
      --listen-peer-urls http://127.0.0.1:$port.peer --initial-advertise-peer-urls http://127.0.0.1:$port.peer
      --initial-cluster default=http://127.0.0.1:$port.peer
    steps: [launch, wait: ready to serve, suspend: 8h, expect: {port: $port}]
"""
SLEEPERS = {
    "redis": REDIS,
    "memcached": MEMCACHED,
    "postgres": POSTGRES,
    "nginx": NGINX,
    "tmux": TMUX,
    "vim": VIM,
    "java": JAVA,
    "ffmpeg": FFMPEG,
    "chromium": CHROMIUM,
    "webkit": WEBKIT,
    "mousepad": EDITOR % "mousepad",
    "featherpad": EDITOR % "featherpad",
}


def run(harness, scenario):
    postgres = max(Path("/usr/lib/postgresql").glob("*/bin"))
    webkit = max(Path("/usr/lib").glob("*/webkit2gtk-4.*/MiniBrowser"))
    variables = f"vars: {{postgres: {postgres}, webkit: {webkit}, unpacked: {os.environ['UNPACKED']}}}"
    return harness.run(f"\n    timeout: 60s\n    {variables}{scenario}")


@pytest.mark.parametrize("name", SLEEPERS)
def test_a_real_program_wakes(harness, name):
    run(harness, SLEEPERS[name]).passes()


def test_a_go_program_that_loads_the_c_library_is_unknown(harness):
    run(harness, ETCD).is_unknown("etcd reads the kernel's clock directly")
