"""The default system from files to answers, beside transformers and faster-whisper."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import DEMO, best_time, isogloss_command, report, run, speech, write_clips, write_wav

import isogloss

CHECKPOINT = "openai/whisper-small"


def _faster_whisper_time(folder: Path, clips: list[Path]) -> float:
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel, decode_audio
    from faster_whisper.audio import pad_or_trim

    converter = TransformersConverter(CHECKPOINT, copy_files=["tokenizer.json"])
    converted = converter.convert(str(folder / "converted"), quantization="int8")
    model = WhisperModel(
        converted, "cpu", compute_type="int8", cpu_threads=1, num_workers=os.process_cpu_count()
    )

    def encode(path: Path) -> None:
        model.encode(pad_or_trim(model.feature_extractor(decode_audio(str(path)))))

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return best_time(lambda: list(pool.map(encode, clips)), 2)


def encoder(folder: Path) -> None:
    import usual_recipe

    # Real corpora have windows of up to 10 s. The demo's clips are shorter, so that is set here.
    model = isogloss.train(DEMO, window=10)
    model.save(folder / "model")
    clips = write_clips(folder, 100)
    recipe = usual_recipe.UsualRecipe(CHECKPOINT)
    peers = {
        "transformers": 40 / best_time(lambda: recipe.embed(recipe.prepare(clips[:4])), 2),
        "faster-whisper int8": 40 / _faster_whisper_time(folder, clips[:4]),
    }
    ours = 1000 / best_time(lambda: list(isogloss.identify(model, clips)), 2)
    report("Library, 100 clips of 10 s", "times real time", ours, peers)
    one = 200 / best_time(lambda: list(isogloss.identify(model, clips[:20], jobs=1)), 1)
    print(f"All {os.process_cpu_count()} cores give {ours / one:.2f}x one")
    ours = 1000 / best_time(
        partial(isogloss_command, "identify", folder / "model", *clips), 2, warm=False
    )
    report("Command, 100 clips of 10 s, with start-up", "times real time", ours, peers)
    long = write_wav(folder / "long.wav", speech(1200))
    report(
        "Library, one file of 20 min",
        "times real time",
        1200 / best_time(partial(model.identify, long), 1, warm=False),
        peers,
    )

    os.environ["HF_HUB_OFFLINE"] = "1"  # the script is not made to wait for the hub
    script = best_time(partial(run, sys.executable, usual_recipe.__file__, CHECKPOINT, clips[0]), 3)
    del os.environ["HF_HUB_OFFLINE"]
    cold = best_time(partial(isogloss_command, "identify", folder / "model", clips[0]))
    print(f"One file, cold: {cold:.2f} s, {cold / script:.2f} of the script's {script:.2f} s")


def startup(folder: Path) -> None:
    numpy = best_time(partial(run, sys.executable, "-c", "import numpy"), 10)
    ours = best_time(partial(isogloss_command, "--help"), 10)
    print(f"isogloss --help: {ours:.3f} s, {ours / numpy:.1f}x importing NumPy ({numpy:.3f} s)")
