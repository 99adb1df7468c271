"""Time Ultralytics from raw frames in host memory to tracks: benches/peer/raw_frames.py VIDEO cpu|cuda

The peer of examples/raw_frames.rs. On a GPU it runs our detector in FP16 as one CUDA graph, the fastest that PyTorch
has. It needs the training package too.
"""

import itertools
import statistics
import sys
import time

import cv2
import torch
from cropcount_train.model import Model
from ultralytics import YOLO
from yolo_form import ENGINES, HEIGHT, IOU, METADATA, SCORE, WIDTH

DECODED_FRAMES, WARM_UP_FRAMES, TIMED_FRAMES = 120, 20, 400


class AsYolo(torch.nn.Module):
    """With an output of [1, 5, cells]: centre, size and score."""

    def __init__(self) -> None:
        super().__init__()
        self.network = Model.load(ENGINES / "wheat.safetensors").network
        self.names, self.stride = METADATA["names"], torch.tensor([METADATA["stride"]])
        self.graph: torch.cuda.CUDAGraph | None = None

    def detect(self, image: torch.Tensor) -> torch.Tensor:
        with torch.autocast(image.device.type, torch.float16, enabled=image.is_cuda, cache_enabled=False):
            first, last, score = self.network(image).transpose(1, 2).split(2, 1)
        return torch.cat([(first + last) / 2, last - first, score], 1)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        if not image.is_cuda:
            return self.detect(image)
        if self.graph is None:
            self.graph, self.input = torch.cuda.CUDAGraph(), image.clone()
            self.detect(self.input)  # cuDNN sets itself up with calls that a capture forbids
            with torch.cuda.graph(self.graph):
                self.output = self.detect(self.input)
        self.input.copy_(image)
        self.graph.replay()
        return self.output.clone()


def main(video: str, device: str) -> None:
    capture = cv2.VideoCapture(video)
    decoded = [capture.read()[1] for _ in range(DECODED_FRAMES)]
    there_and_back = itertools.cycle(decoded[1:] + decoded[-2::-1])
    model = YOLO("yolo11n.yaml")
    model.model = AsYolo()
    settings = {"tracker": "bytetrack.yaml", "conf": SCORE, "iou": IOU, "imgsz": (HEIGHT, WIDTH), "device": device}
    whole, network = [], []
    for frame in itertools.islice(there_and_back, WARM_UP_FRAMES + TIMED_FRAMES):
        began = time.perf_counter()
        [result] = model.track(frame, persist=True, verbose=False, **settings)
        whole.append(1000 * (time.perf_counter() - began))
        network.append(result.speed["inference"])
    whole, network = whole[WARM_UP_FRAMES:], network[WARM_UP_FRAMES:]
    print(f"p50 {statistics.median(whole):.2f} ms, of which the network {statistics.median(network):.2f} ms")
    print(f"{1000 / statistics.mean(whole):.0f} frames a second, {len(result.boxes)} tracks in the last")


if __name__ == "__main__":
    main(*sys.argv[1:])
