name: a recorder is killed while it encodes
app: $python $recorder --data $data --bug $bug
steps:
  - launch: record --id story --pause-at encoding
  - wait: checkpoint:encoding
  - crash
  - each_manifest: recovery/*.json
    steps:
      - launch: recover $manifest.id
      - wait: {exit: 0}
      - expect:
          - {media: $manifest.output_dir/story.mp4, duration: 3s, codec: h264}
          - unchanged: $manifest.frames_dir/*.png
