- app: $python $here/checks/subjects/server.py $port
  steps: [launch, wait: {port: $port}]
  cases:
    http.status: [fail, pass, expect: {http: &url 'http://127.0.0.1:$port/', status: 500}]
    http.contains: [fail, pass, expect: {http: *url, contains: error}]
    http.query: [fail, pass, expect: {http: *url, query: errors}]
    http.equals: [fail, pass, expect: {http: *url, query: 'jobs[0]', equals: b}]

- setup: [shell: '"$python" "$here/checks/subjects/make_dump.py" > a.dmp']
  cases:
    minidump.exception: [fail, pass, expect: {minidump: a.dmp, exception: SIGABRT}]
    minidump.module: [fail, pass, expect: {minidump: a.dmp, module: libc}]

- app: sh $data/app/run
  setup: [{write: lib/functions, text: 'greet() { :; }'}, {write: app/run, text: . lib/functions}]
  steps: [launch, wait: {exit: 0}]
  cases:
    self_contained.allow: [pass, fail, expect: {self_contained: app, allow: lib}]
    self_contained.loaded: [fail, pass, expect: {self_contained: ., loaded: nothing}]

- app: [sh, -c, 'while :; do echo spin; sleep 0.02; done']
  steps: [launch, wait: spin, sleep: 1500ms]
  cases:
    silence.matching: [fail, pass, expect: {silence: 1s, matching: token}]
    silence.from: [fail, pass, {start: sleep 600, name: c}, sleep: 1100ms, expect: {silence: 1s, from: c}]
    usage.cpu: [fail, pass, expect: {usage: app, memory: 1GB, cpu: 900..}]

# The app draws the first key after half a second, and the second at once. It draws the third as a star.
- app: [sh, -c, 'stty raw -echo; echo ready; k=$$(head -c 1); sleep 0.5; printf $$k; head -c 1; head -c 1 > key; printf "*"; sleep 600']
  steps: [launch, wait: ready, send: j, wait: {on_terminal: j}, snapshot: s, send: k, wait: {on_terminal: jk}]
  cases:
    key_to_paint.min: [fail, pass, expect: {key_to_paint: , min: 1m}]
    key_to_paint.p50: [fail, pass, expect: {key_to_paint: , p50: 1m..}]
    key_to_paint.p95: [fail, pass, expect: {key_to_paint: , p95: 450ms}]
    key_to_paint.p99: [fail, pass, expect: {key_to_paint: , p99: 450ms}]
    key_to_paint.max: [fail, pass, expect: {key_to_paint: , max: 450ms}]
    key_to_paint.since: [pass, fail, expect: {key_to_paint: , max: 450ms, since: s}]
    key_to_paint.name: ['fail: typing: ', fail, expect: {key_to_paint: , max: 450ms, name: typing}]
    key_to_paint.any_change:
      [pass, fail, send: z, wait: {on_terminal: 'jk\*'}, sleep: 600ms, expect: {key_to_paint: , since: s, max: 450ms, any_change: true}]
    paint_rate.name: ['fail: drawing: ', fail, expect: {paint_rate: 0, name: drawing}]
    paint_rate.since: [fail, pass, expect: {paint_rate: 2.., since: s}]

# The recording is 4 s of a test card and a tone. `hole.mkv` lacks the 3 s of pictures in its middle, and `still.mkv`
# is black and silent.
- setup:
    - shell: |
        ffmpeg -v error -f lavfi -i testsrc=d=4:s=32x32:r=10 -f lavfi -i sine=d=4:r=8000 -map 0 -map 1 -c:a pcm_s16le a.mkv \
          -map 0 -vf 'select=not(between(t\,0.5\,3.5))' -fps_mode passthrough hole.mkv
        ffmpeg -v error -f lavfi -i color=s=32x32:r=10 -f lavfi -i anullsrc=r=8000 -t 3 -c:a pcm_s16le still.mkv
  cases:
    media.duration: [fail, pass, expect: {media: a.mkv, duration: 9s}]
    media.tolerance: [pass, fail, expect: {media: a.mkv, duration: 5s, tolerance: 2s}]
    media.gap: [pass, fail, expect: {media: hole.mkv, duration: 4s, gap: 3.5s}]
    media.codec: [fail, pass, expect: {media: a.mkv, codec: gif}]
    media.pix_fmt: [fail, pass, expect: {media: a.mkv, pix_fmt: gray}]
    media.width: [fail, pass, expect: {media: a.mkv, width: 33}]
    media.height: [fail, pass, expect: {media: a.mkv, height: 33}]
    media.frames: [fail, pass, expect: {media: a.mkv, frames: 1}]
    media.audio: [fail, pass, expect: {media: a.mkv, audio: false}]
    media.frozen: [fail, pass, expect: {media: still.mkv, frozen: 1s}]
    media.black: [fail, pass, expect: {media: still.mkv, black: 1s}]
    media.silent: [fail, pass, expect: {media: still.mkv, silent: 1s}]
    media.blank: [fail, pass, expect: {media: a.mkv, blank: true}]

# The app draws the same word in the same place, again and again.
- app: [sh, -c, 'echo begin; while :; do printf "\033[5Hend"; sleep 0.02; done']
  steps: [launch, wait: {on_terminal: end}]
  cases:
    silence.seen_on: [fail, pass, sleep: 1500ms, expect: {silence: 1s, seen_on: terminal}]

# The app prints `end` in two halves, so only its screen ever shows the word.
- app: [sh, -c, 'printf "begin\n\033[5;2Hnd\033[5He\n"; sleep 600']
  steps: [{start: echo begin end, name: c}, wait: {output: end, from: c}, launch, wait: {on_terminal: end}]
  cases:
    latency.seen_on: [pass, unknown, expect: {latency: ^begin$, until: ^end$, seen_on: terminal}]
    latency.from: [unknown, pass, expect: {latency: ^begin$, until: ^end$, seen_on: terminal, from: c}]

- app: [sh, -c, 'stty raw -echo; echo ready; k=$$(head -c 1); sleep $pause; printf $$k; sleep 600']
  matrix: {pause: [0, 1]}
  steps: [launch, wait: ready, send: k, wait: {on_terminal: k}]
  cases:
    key_to_paint.scales: [fail.*does not scale, pass, expect: {key_to_paint: , scales: 2x}]
    key_to_paint.floor: [pass, fail, expect: {key_to_paint: , scales: 2x, floor: 10s}]
