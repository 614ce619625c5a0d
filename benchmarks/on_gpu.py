"""GMM statistics and whisper-small on a GPU. The weights are random: only time is measured."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
from common import DEMO, RATE, best_time, gmm_and_frames, report, speech, write_clips

import isogloss
from isogloss.frontends.encoder.checkpoint import find_checkpoint
from isogloss.frontends.encoder.views import Layers
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.runtime.devices import place
from isogloss.runtime.workers import Workers, one_blas_thread


def _random_whisper_small(folder: Path) -> str:
    from transformers import WhisperConfig, WhisperModel

    sizes = {
        "d_model": 768,
        "encoder_layers": 12,
        "encoder_attention_heads": 12,
        "encoder_ffn_dim": 3072,
    }
    WhisperModel(
        WhisperConfig(**sizes, decoder_layers=1, decoder_attention_heads=12)
    ).save_pretrained(folder)
    return str(folder)


@one_blas_thread()
def gpu(folder: Path) -> None:
    import torch
    from usual_recipe import UsualRecipe

    from isogloss.frontends.encoder.whisper_torch import WhisperTorch

    print(torch.cuda.get_device_name())
    for mixtures, dims, count in [(256, 26, 2_000_000), (2048, 56, 1_000_000)]:
        gmm, frames = gmm_and_frames(mixtures, dims, count)
        one_core = {"one core": 0.1 / best_time(partial(gmm.statistics, frames[:100_000]))}
        rate = count / 1e6 / best_time(partial(gmm.statistics, place(frames, "cuda")), 10)
        report(
            f"GMM statistics, {mixtures} x {dims}, frames on the GPU",
            "million frames/s",
            rate,
            one_core,
        )

    checkpoint = _random_whisper_small(folder / "whisper")
    clips = write_clips(folder, 2048)
    recipe = UsualRecipe(checkpoint, "cuda")
    peer = {"transformers": 640 / best_time(partial(recipe.embed, recipe.prepare(clips[:64])))}
    network = WhisperTorch(find_checkpoint(checkpoint), Layers.up_to(9), "cuda")
    mels = [log_mel(clip, RATE, 80) for clip in np.split(speech(640), 64)]
    with Workers(4).started() as workers:
        ours = (
            32
            * 640
            / best_time(lambda: [len(x) for x in workers.map(network.encode, [mels] * 32)], 3)
        )
    report("whisper-small, spectrograms to features", "times real time", ours, peer)

    _from_files(checkpoint, recipe, clips)


def _from_files(checkpoint: str, recipe, clips: list[Path]) -> None:
    def theirs(threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda x: recipe.embed(recipe.prepare(x)), batched(clips[:1024], 64)))

    peer = {"transformers": 10_240 / min(best_time(partial(theirs, n), 1) for n in (1, 4, 8))}
    model = isogloss.train(DEMO, f"encoder:model={checkpoint}", window=10, device="cuda")
    rows = [isogloss.Utterance(str(i), str(clips[i % len(clips)])) for i in range(16_384)]
    for detector in ("energy", "neural"):
        own = replace(model, analysis=model.analysis._replace(detector=detector))
        for title, some, run in (
            ("threads", rows[:1024], {}),
            ("processes, with their start", rows, {"processes": True, "jobs": 13}),
        ):
            work = partial(_identify, own, some, **run)
            ours = 10 * len(some) / best_time(work, 1, warm=not run)
            report(f"Files to answers, {detector} detector, {title}", "times real time", ours, peer)


def _identify(model: isogloss.Model, rows: list, **run: object) -> None:
    assert all(x.status != "error" for x in isogloss.identify(model, rows, device="cuda", **run))
