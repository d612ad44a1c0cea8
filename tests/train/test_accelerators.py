"""What can be shown of GPUs and TPUs without one."""

import functools
import importlib.util
import json
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

from benchmarks.transport.every_solver import EOT_BATCH, KERNELS, PLAIN, operations, with_gradient
from jtemporal import eot, nn, ot, ucgraph
from jtemporal.eot.abstract_step import abstract_step as eot_abstract_step
from jtemporal.eot.decoding.event_beam import search_events
from jtemporal.train.aot import trace_step
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.topologies import absent
from jtemporal.ucgraph.abstract_step import abstract_step as ucgraph_abstract_step

PLATFORMS = ("tpu", "cuda")
MATRICES = jax.ShapeDtypeStruct((40, 6, 6), np.float32)  # more than the CPU takes at once
needs_libtpu = pytest.mark.skipif(not importlib.util.find_spec("libtpu"), reason="needs the `tpu` extra")
needs_cuda = pytest.mark.skipif(
    not any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13)),
    reason="needs the `cuda13` extra, though no GPU",
)


def lowered(traced):
    return traced.lower(lowering_platforms=PLATFORMS).as_text()


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x not in ("sinkhorn", "ipot"))) for x in PLAIN]
)
def test_solvers_lower_with_full_precision(name):
    text = lowered(with_gradient(name).trace(MATRICES))
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products or name not in ("sinkhorn", "ipot")
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)
    assert "tensor<32x8x8xf32>" not in text  # the CPU's chunks


def test_only_the_cpu_sorts_on_the_host():
    traced = jax.jit(jax.grad(lambda x: ot.sliced_wasserstein(jax.random.key(0), x, -x).sum())).trace(
        MATRICES
    )
    assert "callback" in traced.lower(lowering_platforms=("cpu",)).as_text()
    assert "callback" not in lowered(traced)


@pytest.mark.slow
@pytest.mark.parametrize(("platform", "target"), [("tpu", "tpu_custom_call"), ("cuda", "mosaic_gpu")])
@pytest.mark.parametrize("name", KERNELS)
def test_kernels_lower(name, platform, target):
    traced = with_gradient(name).trace(jax.ShapeDtypeStruct((4, 20, 70), np.float32))
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert f"custom_call @{target}" in text
    assert "points" in name or not re.search(r"stablehlo\.(while|case)", text)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(3, 5), (33, 64)])
def test_a_small_or_odd_problem_lowers_for_a_gpu(shape):
    traced = with_gradient("sinkhorn, pallas").trace(jax.ShapeDtypeStruct((2, *shape), np.float32))
    assert "mosaic_gpu" in traced.lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.slow
@needs_cuda
def test_eots_problems_are_one_kernel_on_each_of_eight_h100s():
    cards = absent("h100-8")
    batch = jax.ShapeDtypeStruct(EOT_BATCH, np.float32, sharding=ShardingPlan.over(cards.devices).by_rows)
    program = cards.compile(with_gradient("ipot, pallas").trace(batch))
    counts = operations(program)
    assert (counts["pallas_kernels"], counts["loops"], counts["branches"]) == (1, 0, 0)
    assert re.search(r"= \(f32\[8,128,32\].*mosaic_gpu", program.as_text())  # an eighth, and transposed


@pytest.mark.slow
@needs_cuda
def test_the_kernels_are_refused_for_an_a100():
    card = absent("a100-1")
    batch = jax.ShapeDtypeStruct((2, 4, 4), np.float32, sharding=ShardingPlan.over(card.devices).by_rows)
    with pytest.raises(ValueError, match="only for an H100 or a TPU"):
        card.compile(with_gradient("sinkhorn, pallas").trace(batch))


def test_only_the_cpu_solves_in_chunks():
    assert (
        "tensor<32x8x8xf32>"
        in jax.jit(ot.sinkhorn).trace(MATRICES).lower(lowering_platforms=("cpu",)).as_text()
    )


@pytest.mark.slow
def test_both_training_steps_lower_in_bfloat16(fixtures):
    encoder = ucgraph.EncoderConfig(kind="fine-tuned", base=str(fixtures / "tiny-bert"))
    for abstract_step in (
        eot_abstract_step(eot.TrainConfig(base=str(fixtures / "tiny-bart"), dtype="bfloat16"), True, 16),
        ucgraph_abstract_step(ucgraph.TrainConfig(encoder=encoder, dtype="bfloat16"), True, 40, 8),
    ):
        step = trace_step(abstract_step, ShardingPlan.over(jax.devices(), microbatches=2))
        assert {x.dtype.name for x in jax.tree.leaves(step.out_info[0].trainable)} == {"float32"}
        text = lowered(step)
        assert re.search(r"dot_general.*bf16", text)
        assert "optimization_barrier" in text  # a layer is computed again
        assert re.search("tf.aliasing_output|jax.buffer_donor", text)


def test_both_decoders_lower(fixtures):
    abstract_step = eot_abstract_step(
        eot.TrainConfig(base=str(fixtures / "tiny-bart"), lora_rank=0), False, 16
    )
    bart, params, tokens = abstract_step.loss.bart, abstract_step.trainable, np.ones((2, 16), np.int32)
    free = jax.jit(functools.partial(nn.beam_search, bart, max_length=16)).trace(params, tokens, tokens > 0)
    for decoder in (search_events.trace(bart, params, tokens, tokens, tokens[:, :3], 2), free):
        assert "stablehlo.while" in lowered(decoder)


@pytest.mark.parametrize("topology", ["v9-8", "h100-3", "a100-80gb"])
def test_an_unknown_topology_is_refused(run, tiny_bart, topology):
    code, _, message = run(f"compile eot --base {tiny_bart} --topology {topology}")
    assert code == 2 and "v5e-{1,4,8" in message and "h100-{1,2,4,8" in message


@pytest.mark.slow
@pytest.mark.parametrize(
    "topology", [pytest.param("v5e-4", marks=needs_libtpu), pytest.param("a100-1", marks=needs_cuda)]
)
@pytest.mark.parametrize(("batch_size", "fits"), [(8, True), (2**20, False)])
def test_the_compiler_says_what_fits(tiny_bart, topology, batch_size, fits):
    arguments = (
        f"compile eot --base {tiny_bart} --alpha 0 --batch-size {batch_size} --topology {topology} --json"
    )
    done = subprocess.run(
        [sys.executable, "-m", "jtemporal", *arguments.split()], capture_output=True, text=True
    )
    report = json.loads(done.stdout)
    assert (done.returncode, report["fits"], report["peak_gib"] < 16) == (int(not fits), fits, fits)
