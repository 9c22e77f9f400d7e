- setup:
    - shell: |
        ffmpeg -v error -f lavfi -i testsrc=d=2:s=32x32:r=10 -g 1 a.mkv -vf 'select=not(between(t\,0.5\,1.5))' -fps_mode passthrough hole.mkv
        ffmpeg -v error -f lavfi -i sine=d=3 a.mp3; head -c 12000 a.mp3 > cut.mp3; mkdir folder
  rows:
    - wrong: {media: a.mkv, duration: 3s}
    - {wrong: {media: a.mkv, duration: 2.2s}, says: too short}
    - wrong: {media: a.mkv, duration: 1s}
    - wrong: {media: a.mkv, audio: true}
    - wrong: {media: a.mkv, blank: true}
    - {wrong: {media: cut.mp3}, says: cut short}
    - broken: {media: hole.mkv, audio: true}
    - {unreadable: {media: folder, audio: true}, says: is a folder}

# Some versions of FFmpeg decode an animated WebP. None decodes Pillow's own format, so that stands in for one.
- setup:
    - run: [$python, -c, "from PIL import Image; Image.new('RGB', (64, 64)).save('whole.im')"]
    - shell: head -c 2000 whole.im > cut.im
  patch: {runtime.media.images.is_animated_webp: {returns: true}}
  rows:
    - {unreadable: {media: whole.im}, is: unknown, says: this FFmpeg cannot decode}
    - wrong: {media: cut.im}

- steps: [shell: 'echo "{}" > a; echo open 1; echo open 2']
  patch: {checks.files.PARSE_LIMIT: 1, checks.pairing.MOST_OPEN: 1}
  rows:
    - {unreadable: {file: a, parses: json}, says: past the limit}
    - {unreadable: {paired: 'open (\d)', closed_by: 'close (\d)'}, says: more than 1}

- steps: [shell: echo ERROR > a]
  patch: {runtime.clock.Clock.patience: {returns: 0}}
  rows:
    - {unreadable: {file: a, contains: ERROR}, says: ran out of time}

- app: $python $here/server.py $port
  timeout: 300ms
  steps: [write: kept, launch, {wait: {port: $port}, timeout: 60s}]
  rows:
    - {unreadable: {http: 'http://127.0.0.1:$port/slow'}, says: no whole answer within}

- steps: [shell: 'ln -s "$tmp" out; echo a > out/f', snapshot: before, sleep: 20ms, shell: touch out/f]
  patch: {runtime.sandbox.folders.Sandbox.holds: {returns: false}}
  rows:
    - {unreadable: {unchanged: out, since: before}, says: leads out of the sandbox}

- &ended
  app: 'true'
  steps: [launch, wait: {exit: 0}]
  patch: {runtime.processes.Started.main_status: {is: null}}
  rows:
    - {unreadable: {exit: 0}, says: does not tell how}

- <<: *ended
  patch: {runtime.observers.loaded_files.Loads.gather: {returns: null}}
  rows:
    - {empty: {self_contained: .}, says: not seen to load any code}

- <<: *ended
  patch: {runtime.observers.usage.Sampler.tracks: {is: []}, runtime.observers.usage.Sampler.rounds: {is: []}, runtime.observers.usage.Sampler.sample: {returns: null}}
  rows:
    - {empty: {usage: app, memory: 1GB}, says: ended before it could be sampled}

- &running
  app: sh $here/app.sh
  steps: [launch, wait: ready, sleep: 200ms]
  patch:
    runtime.observers.usage.Sampler.unreadable: {is: a folder}
    runtime.observers.usage.ProcessTrack.hides_files: {is: true}
    runtime.observers.usage.ProcessTrack.seen: {is: 0}
  rows:
    - {unreadable: {usage: app, disk: 1GB}, says: cannot measure}
    - {unreadable: {usage: app, open_files: 100}, says: does not tell}
    - {empty: {usage: app, cpu: 100}, says: too briefly}

- app: sh $here/app.sh
  steps: [launch, wait: ready, sleep: 600ms, snapshot: before, sleep: 600ms, crash, sleep: 600ms]
  rows:
    - sound: {usage: app, memory_growth: 1GB, since: before}

- app: {command: sh $here/app.sh, terminal: false}
  steps: [launch, wait: ready]
  rows:
    - {unreadable: {paint_rate: 100}, says: has no terminal}

# A file that was there when its size was read, and then was not.
- steps: [write: a]
  patch: {checks.files._blocks: {raises: FileNotFoundError}}
  rows:
    - {unreadable: {file: a, contains: ERROR}, says: vanished}

- app: sh $here/app.sh
  steps: [launch, wait: ready, sleep: 200ms, crash, snapshot: after]
  rows:
    - {absent: {usage: app, memory_growth: 1GB, since: after}, says: did not run after}

- app: sh $here/app.sh
  steps: [launch, wait: ready]
  rows:
    - {unreadable: {key_to_paint: ., max: 1m, since: crash}, says: no snapshot}
    - {unreadable: {terminal_restored: true}, says: still runs}
    - wrong: {paint_rate: 0}

- app: {command: 'true', echo: false}
  steps: [launch, wait: {exit: 0}]
  rows:
    - {unreadable: {terminal_restored: true}, says: it was off from the start}

- &deaf
  app: [sh, -c, 'stty raw -echo; echo ready; head -c 1; sleep 600']
  steps: [launch, wait: ready, send: a, wait: {on_terminal: ' a'}, send: b, send: c, sleep: 300ms]
  rows:
    - {wrong: {key_to_paint: ., min: 0s, p95: 250ms}, says: with no paint}

- <<: *deaf
  patch: {checks.paints._MOST_WAITING: 1}
  rows:
    - {unreadable: {key_to_paint: ., max: 1m}, says: more than 1 key press}

- app: [sh, -c, 'stty raw -echo; echo ready; head -c 1 > /dev/null; echo moved; sleep 600']
  steps: [launch, wait: ready, send: "\t", wait: moved]
  rows:
    - sound: {key_to_paint: '^', any_change: true, max: 1m}

- app: 'true'
  steps: [launch, wait: {exit: 0}]
  patch: {process.child.Child.changed_modes: {is: 8}}
  rows:
    - {unreadable: {terminal_restored: true}, says: hung up}

- steps: [write: a, snapshot: before]
  patch:
    runtime.sandbox.links.Reach.changed_outside: {raises: PermissionError}
    runtime.observers.node_heaps.NodeHeaps.growths: {returns: {}}
  rows:
    - {unreadable: {unchanged: a, since: before}, says: cannot be read}
    - {empty: {heap_growth: 1GB, since: before, node: true}, says: has an inspector}
