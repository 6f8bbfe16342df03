"""The worker for faster-whisper: greedy, in English, with no timestamps and no second tries."""

import sys
from importlib import metadata

import numpy as np

from bench.peers.compare.work import Arrays, Options, Work, seconds, serve


def speech(options: Options, inputs: Arrays) -> Work:
    from faster_whisper import WhisperModel

    model = WhisperModel(
        options["ctranslate2"], "cpu", compute_type=options["compute_type"], cpu_threads=options["threads"]
    )
    results: Arrays = {}

    def run() -> None:
        segments, _ = model.transcribe(inputs["samples"], "en", beam_size=1, temperature=0, without_timestamps=True)
        results["text"] = np.frombuffer("".join(segment.text for segment in segments).encode(), np.uint8)

    return Work(lambda: seconds(run), lambda: results)


if __name__ == "__main__":
    # CTranslate2 imports these for its converters if they are installed, which would count in its start and its memory.
    sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]
    serve(
        {"speech": speech},
        lambda: f"{metadata.version('faster-whisper')} on CTranslate2 {metadata.version('ctranslate2')}",
    )
