"""GPUs and TPUs that are not here, described well enough for their compilers."""

import importlib.util
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
from jax.experimental.topologies import get_topology_desc

from jtemporal.errors import InputError, require

_MESH_2D = {1: "1x1", 4: "2x2", 8: "2x4", 16: "4x4", 32: "4x8", 64: "8x8", 128: "8x16", 256: "16x16"}
_MESH_3D = {8: "2x2x1", 16: "2x2x2", 32: "2x2x4", 64: "2x4x4", 128: "4x4x4", 256: "4x4x8", 512: "4x8x8"}
_HOSTS = {count: f"1x{-(-count // 8)}x{min(count, 8)}" for count in (1, 2, 4, 8, 16, 32, 64)}
_PREALLOCATED = 0.75  # the share of a GPU's memory that JAX takes by default
# A plan of memory needs no optimised machine code, nor a kernel of its own for each matrix product.
_QUICK_PLAN = {
    "xla_backend_optimization_level": 0,
    "xla_gpu_disable_gpuasm_optimizations": True,
    "xla_gpu_enable_triton_gemm": False,
}
# With these, libtpu asks no cloud service what machine it is on.
_NO_CLOUD = {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_LOG_DIR": "disabled",
}


class Topology(NamedTuple):
    """Devices that a program can be compiled for, but not run on."""

    devices: list[Any]
    capacity_gib: float  # what a program may use on each
    compiler_options: dict[str, Any]
    compiles_kernels: bool = True  # Pallas takes any absent GPU for an H100, and crashes if it is older

    def compile(self, traced: jax.stages.Traced, only_to_plan: bool = False) -> jax.stages.Compiled:
        """``traced`` must have been traced on shapes whose shardings name these devices."""
        lowered = traced.lower()
        require(
            self.compiles_kernels or "mosaic_gpu" not in lowered.as_text(),
            f"{self.devices[0].device_kind}: the pallas backend compiles only for an H100 or a TPU",
        )
        return lowered.compile(
            self.compiler_options
            | (_QUICK_PLAN if only_to_plan and self.devices[0].platform == "gpu" else {})
        )


class _Tpu(NamedTuple):
    slices: Mapping[int, str]
    gib: int

    def topology(self, name: str, size: int) -> Topology:
        require(
            importlib.util.find_spec("libtpu"),
            "the TPU compiler needs jtemporal's `tpu` extra, though no TPU",
        )
        for variable, value in _NO_CLOUD.items():
            os.environ.setdefault(variable, value)
        single = {"chips_per_host_bounds": (1, 1, 1)} if size == 1 else {}
        return Topology(
            get_topology_desc(f"{name}:{self.slices[size]}", "tpu", **single).devices, self.gib, {}
        )


class _Gpu(NamedTuple):
    description: str
    compute_capability: int
    cores: int
    fpus_per_core: int
    clock_ghz: float
    shared_kib: int  # on each core
    l2_mib: int
    gb_per_second: int
    gib: float
    slices: Mapping[int, str] = _HOSTS

    def topology(self, _name: str, size: int) -> Topology:
        require(
            any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13)),
            "the GPU compiler needs jtemporal's `cuda13` extra, though no GPU",
        )
        found = get_topology_desc(platform="cuda", target_config=self._config(), topology=self.slices[size])
        options = {"xla_gpu_autotune_level": 0}  # autotuning times its candidates on a card
        return Topology(
            found.devices, round(_PREALLOCATED * self.gib, 1), options, self.compute_capability >= 9
        )

    def _config(self) -> str:
        """XLA's ``GpuTargetConfigProto``, as text."""
        card = {
            "core_count": self.cores,
            "fpus_per_core": self.fpus_per_core,
            "clock_rate_ghz": self.clock_ghz,
            "device_memory_size": int(self.gib * 2**30),
            "memory_bandwidth": self.gb_per_second * 10**9,
            "l2_cache_size": self.l2_mib * 2**20,
            "shared_memory_per_core": self.shared_kib * 2**10,
            "shared_memory_per_block_optin": (self.shared_kib - 1) * 2**10,
            "shared_memory_per_block": 48 * 2**10,
            **{f"registers_per_{unit}_limit": 2**16 for unit in ("core", "block")},
            "threads_per_warp": 32,
            "threads_per_block_limit": 1024,
            "threads_per_core_limit": 2048,
            "block_dim_limit_x": 2**31 - 1,
            **{f"block_dim_limit_{axis}": 2**16 - 1 for axis in "yz"},
            "cuda_compute_capability": f"{{major: {self.compute_capability}}}",
        }
        fields = " ".join(f"{name}: {value}" for name, value in card.items())
        return (
            f'platform_name: "CUDA" device_description_str: "{self.description}" '
            f"gpu_device_info {{{fields}}} "
            "dnn_version_info {major: 9 minor: 7} runtime_version {major: 12 minor: 8}"
        )


_KINDS: dict[str, _Tpu | _Gpu] = {
    "h100": _Gpu("NVIDIA H100 80GB HBM3", 9, 132, 128, 1.98, 228, 50, 3352, 79.1),
    "a100": _Gpu("NVIDIA A100-SXM4-40GB", 8, 108, 64, 1.41, 164, 40, 1555, 39.4),
    "a100-80gb": _Gpu("NVIDIA A100-SXM4-80GB", 8, 108, 64, 1.41, 164, 40, 2039, 79.1),
    "v4": _Tpu(_MESH_3D, 32),
    "v5e": _Tpu(_MESH_2D, 16),
    "v5p": _Tpu(_MESH_3D, 95),
    "v6e": _Tpu(_MESH_2D, 32),
}


def absent(name: str) -> Topology:
    """A number of GPUs, such as ``h100-8``, or a TPU slice as Google Cloud names it, such as ``v5e-8``."""
    parts = re.fullmatch(r"(.+)-([0-9]+)", name.lower().replace("v5litepod", "v5e"))
    if not (parts and parts[1] in _KINDS and int(parts[2]) in _KINDS[parts[1]].slices):
        known = "; ".join(f"{kind}-{{{','.join(map(str, it.slices))}}}" for kind, it in _KINDS.items())
        raise InputError(f"{name}: is not one of {known}")
    try:
        return _KINDS[parts[1]].topology(parts[1], int(parts[2]))
    except RuntimeError as error:
        raise InputError(f"{name}: its compiler cannot start: {error}") from error
