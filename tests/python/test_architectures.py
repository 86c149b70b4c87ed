"""Whole networks against NVIDIA's library. The scripts that these run have the method."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import GLASSDNN, check, run

TORCHVISION = """
    alexnet vgg11_bn resnet50 resnext50_32x4d wide_resnet50_2 densenet121 squeezenet1_1 googlenet
    shufflenet_v2_x1_0 mobilenet_v2 mobilenet_v3_large mnasnet1_0 efficientnet_b0 efficientnet_v2_s
    regnet_y_800mf convnext_tiny swin_t fcn_resnet50 deeplabv3_mobilenet_v3_large r3d_18 r2plus1d_18
"""
TIMM = """
    inception_v3 xception41 res2net50_26w_4s resnest14d skresnet18 dpn68 dla34 hrnet_w18_small
    cspdarknet53 repvgg_a0 ghostnet_100 mixnet_s rexnet_100 nf_resnet26 ese_vovnet19b_dw
    convmixer_768_32 poolformer_s12 mobilevit_xxs efficientvit_b0 inception_next_atto
    vit_tiny_patch16_224 pvt_v2_b0 coatnet_pico_rw_224
"""
NAMES = [f"torchvision/{name}" for name in TORCHVISION.split()]
NAMES += [f"timm/{name}" for name in TIMM.split()]
SCRIPT = (sys.executable, Path(__file__).with_name("architectures.py"))


@pytest.fixture
def in_shards(library, logging_to_file, tmp_path):
    """Requires that a job succeeds for each share of the names. It also gets an environment."""
    if find_spec("timm") is None:
        pytest.skip("timm is not installed")
    if run(sys.executable, "-c", "import torch; torch.cuda.init()").returncode != 0:
        pytest.skip("PyTorch finds no GPU")
    shards = max(1, min(8, os.cpu_count() // 2))

    def require(job):
        def run_shard(index):
            log = tmp_path / f"{index}.log"
            log.touch()
            return job(NAMES[index::shards], {**logging_to_file, "GLASSDNN_LOG_FILE": log})

        with ThreadPoolExecutor(shards) as pool:
            results = list(pool.map(run_shard, range(shards)))
        print(*(result.stdout + result.stderr for result in results))
        assert all(result.returncode == 0 for result in results)

    return require


@pytest.mark.slow
def test_networks_are_as_accurate_as_on_nvidias_library(in_shards, tmp_path):
    def job(names, env):
        check(*SCRIPT, "record", tmp_path, *names, env={"LD_PRELOAD": None}, timeout=1800)
        return run(*GLASSDNN, "run", *SCRIPT, "check", tmp_path, *names, env=env, timeout=1800)

    in_shards(job)


@pytest.mark.slow
def test_compiled_networks_are_as_accurate_as_eager_ones(in_shards):
    script = sys.executable, Path(__file__).with_name("compiled_architectures.py")
    in_shards(
        lambda names, env: run(*script, *names, env={**env, "LD_PRELOAD": None}, timeout=1800)
    )
