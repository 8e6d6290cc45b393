"""The delays and the memory of `bci2dml experiment`, in headless Chromium.

    python benchmarks/experiment_timing.py [--minutes 3]

The amplifier sends noise on 64 channels at 500 Hz, over LSL on the loopback. The page
notes the frame in which each cue and each value of the bar is drawn; a real screen adds
its own delay. Memory is that of the command and of its learner's process.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import mne
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

SFREQ, CHUNK, TRIAL_SECONDS = 500, 10, 8.5
LOOPBACK = (
    "[ports]\nIPv6 = disable\n[multicast]\nResolveScope = machine\n"
    "ListenAddress = 127.0.0.1\nMachineAddresses = {127.0.0.1}\n"
    "[lab]\nKnownPeers = {127.0.0.1}\n[log]\nlevel = -3\n"
)
SPY = """
window.frames_ = [];
socket.addEventListener("message", ({ data }) => {
  const changes = JSON.parse(data);
  const kind = changes.phase === "cue" ? "cue" : Object.keys(changes).join();
  if (kind === "cue" || kind === "bar")
    requestAnimationFrame(() => frames_.push([kind, Date.now() / 1000]));
});
"""


def amplify(lsl: Any, sent: list[tuple[float, float]]) -> None:
    """Send noise for ever, and note each chunk's last stamp and when it went."""
    names = mne.channels.make_standard_montage("biosemi64").ch_names
    info = lsl.StreamInfo("Noise", "EEG", len(names), SFREQ, "float32", "noise")
    info.set_channel_names(names)
    outlet, rng, stamp = (
        lsl.StreamOutlet(info),
        np.random.default_rng(0),
        lsl.local_clock(),
    )
    while True:
        stamp += CHUNK / SFREQ
        chunk = rng.normal(0, 15, (CHUNK, len(names))).astype("float32")
        time.sleep(max(stamp - lsl.local_clock(), 0))
        sent.append((stamp, lsl.local_clock()))
        outlet.push_chunk(chunk, stamp)


def summarise(title: str, seconds: np.ndarray) -> None:
    """Print the middle and the tail of some delays."""
    middle, high, most = 1000 * np.quantile(seconds, [0.5, 0.99, 1])
    print(f"{title}: median {middle:.0f} ms, 99% under {high:.0f}, at most {most:.0f}")


def report(frames: list[Any], cues: np.ndarray, sent: np.ndarray) -> None:
    """Set the frames against the markers, and against the samples behind them."""
    shown = np.array([at for kind, at in frames if kind == "cue"])
    bars = np.array([at for kind, at in frames if kind == "bar"])
    summarise("a cue's marker from its frame", abs(cues - shown[: len(cues)]))
    delays, rates = [], []
    for cue in cues:
        ends = cue + np.linspace(1.5, 4.5, 31) - 1 / SFREQ
        if len(own := bars[(bars > cue) & (bars < cue + 6)]) == len(ends):
            delays += [*(own - sent[np.searchsorted(sent[:, 0], ends), 1])]
            rates.append((len(own) - 1) / np.ptp(own))
    summarise("from a sample to the bar", np.array(delays))
    print(
        f"{np.mean(rates):.1f} updates a second, in {len(rates)} of {len(cues)} trials"
    )


def main(minutes: float, folder: Path) -> None:
    """Run one long run, and measure it."""
    (config := folder / "lsl_api.cfg").write_text(
        LOOPBACK + f"[lab]\nSessionID = {folder.name}\n"
    )
    os.environ["LSLAPICFG"] = str(config)
    from mne_lsl import lsl

    sent: list[tuple[float, float]] = []
    threading.Thread(target=amplify, args=(lsl, sent), daemon=True).start()
    n_trials = 2 * round(30 * minutes / TRIAL_SECONDS)
    words = ["--stream=Noise", "--subject=01", "--runs=1", f"--trials={n_trials}"]
    words += ["--no-browser", "--wait=60", f"--out={folder / 'bids'}"]
    command = [sys.executable, "-m", "bci2dml", "experiment", *words]
    with (
        psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        sync_playwright() as api,
    ):
        address = next(
            filter(None, (re.search(r"http\S+", s) for s in process.stdout))
        )[0]
        markers = lsl.StreamInlet(lsl.resolve_streams(60, name="bci2dml-markers")[0])
        markers.open_stream(60)
        page = api.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        page.evaluate(SPY)
        page.keyboard.press("Space")
        cues, memory = [], []
        while (marker := markers.pull_sample(60))[0] != ["run/end"]:
            if marker[0] in (["left"], ["right"]):
                cues.append(marker[1])
            if marker[0] == ["fixation"]:
                family = [process, *process.children()]
                memory.append(sum(each.memory_info().rss for each in family) / 2**20)
        offset = time.time() - lsl.local_clock()
        frames = [(kind, at - offset) for kind, at in page.evaluate("frames_")]
        process.kill()
    report(frames, np.array(cues), np.array(sent))
    for part, values in enumerate(np.array_split(memory, 6), start=1):
        print(f"until minute {part * minutes / 6:.1f}: at most {max(values):.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().minutes, Path(scratch))
