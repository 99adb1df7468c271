"""The hand-written mathematics, against references where there are any."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cropcount_train.optimiser import orthogonalise
from cropcount_train.seedling import evaluate as seedling
from cropcount_train.seedling.loss import LOCAL_SIGMAS_PX, bayesian_loss, local_count_loss
from cropcount_train.wheat.blocks import Carafe, DeformableBlock
from cropcount_train.wheat.evaluate import average_precision, unbiased_threshold
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import deform_conv2d


def coco_ap50(found, truth):
    def rows(images):
        return [
            {"image_id": image, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": sum(score)}
            for image, boxes in enumerate(images)
            for x1, y1, x2, y2, *score in boxes.tolist()
        ]

    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truth))],
        "categories": [{"id": 1}],
        "annotations": [row | {"id": index, "area": 1, "iscrowd": 0} for index, row in enumerate(rows(truth), 1)],
    }
    labels.createIndex()
    scoring = COCOeval(labels, labels.loadRes(rows(found)), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    return 100 * scoring.eval["precision"][0, :, 0, 0, -1].mean()


def test_ap50_is_that_of_pycocotools():
    rng = np.random.default_rng(0)
    truth = [np.tile(rng.uniform(0, 200, (n, 2)), 2) + [0, 0, 40, 30] for n in (30, 0, 12, 25)]
    found = [np.repeat(boxes, 2, 0) + rng.normal(0, 5, (2 * len(boxes), 4)) for boxes in truth]
    found[1], found[2] = found[0][:3], found[2][:0]
    found = [np.c_[boxes, np.sort(rng.random(len(boxes)))[::-1]] for boxes in found]
    assert 20 < average_precision(found, truth) == pytest.approx(coco_ap50(found, truth))


def test_the_threshold_keeps_as_many_detections_as_there_are_heads():
    found = [np.c_[np.zeros((3, 4)), scores] for scores in ([0.9, 0.4, 0.1], [0.8, 0.3, 0.2])]
    assert unbiased_threshold(found, 4) == 0.3


@torch.no_grad()
def test_the_deformable_block_is_torchvisions_dcnv2():
    torch.manual_seed(0)
    block, x = DeformableBlock(8, 4).eval(), torch.randn(2, 8, 6, 10)
    block.offsets.weight.normal_(0, 0.5)
    y = block.reduce(x)
    dx, dy, gate = block.offsets(y).split(9, 1)
    weight = block.mix[0][0].weight.view(4, 4, 3, 3)
    mixed = deform_conv2d(y, torch.stack([dy, dx], 2).flatten(1, 2), weight, padding=1, mask=gate.sigmoid())
    torch.testing.assert_close(block(x), x + block.mix[1](block.mix[0][1:](mixed)))


@torch.no_grad()
def test_carafe_weighs_each_source_pixels_neighbours():
    torch.manual_seed(0)
    block, x = Carafe(4).eval(), torch.randn(1, 4, 3, 5)
    neighbours = F.interpolate(F.unfold(x, 3, padding=1).view(4, 9, 3, 5), scale_factor=2.0)
    weights = F.pixel_shuffle(block.kernels(x), 2).softmax(1)
    torch.testing.assert_close(block(x)[0], (neighbours * weights).sum(1))


def test_orthogonalising_evens_out_singular_values_and_ignores_padding():
    torch.manual_seed(0)
    matrix = torch.randn(1, 8, 20) * torch.logspace(0, -1.5, 8)[:, None]
    even = orthogonalise(matrix)
    assert (torch.linalg.svdvals(even) - 1).abs().max() < 0.35
    torch.testing.assert_close(orthogonalise(F.pad(matrix, (0, 5, 0, 3)))[:, :8, :20], even, atol=1e-4, rtol=0)


def test_density_losses_charge_for_a_missed_plant_and_not_for_a_found_one():
    points, density = torch.tensor([[[96.0, 160.0], [-1e5, -1e5]]]), torch.zeros(1, 1, 32, 32)
    assert bayesian_loss(density, points) == pytest.approx(1)
    assert local_count_loss(density, points) == pytest.approx(len(LOCAL_SIGMAS_PX), rel=0.05)
    density[0, 0, 19:21, 11:13] = 0.25
    assert bayesian_loss(density, points) + local_count_loss(density, points) < 0.01


def test_tiles_count_every_pixel_once():
    image = np.random.default_rng(0).integers(0, 255, (603, 1301, 3), np.uint8)
    counted = seedling.count(lambda tile: 64 * F.avg_pool2d(torch.from_numpy(tile[:, :1]), 8).numpy(), image)
    assert counted == pytest.approx(image[..., 0].sum() / 255, rel=2e-4)
