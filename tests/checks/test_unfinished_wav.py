import struct
import wave


def test_a_wav_whose_sizes_were_never_filled_in_fails_as_it_does_for_a_strict_reader(harness):
    sound, frames = bytes(range(256)) * 64, []
    for name, size in (("unfinished", 0), ("whole", len(sound))):
        head = struct.pack("<4sI8sIHHIIHH", b"RIFF", 36 + size, b"WAVEfmt ", 16, 1, 1, 8000, 16000, 2, 16)
        (harness.folder / f"{name}.wav").write_bytes(head + struct.pack("<4sI", b"data", size) + sound)
        with wave.open(str(harness.folder / f"{name}.wav")) as file:
            frames.append(file.getnframes())
    assert frames == [0, 8192]
    harness.expect(
        f"cp {harness.folder}/*.wav .",
        {"media: unfinished.wav": "fail: .*announces no sound", "media: whole.wav": "pass"},
    )
