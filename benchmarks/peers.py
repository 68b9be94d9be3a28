"""The peer networks, from the user's own checkouts. Their weights are random, which costs the same time."""

import io
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np
import torch

from benchmarks.harness import Options, UnavailableError

type Labeler = Callable[[Sequence[np.ndarray]], object]  # from (N, 3) clouds to their labels

CLASS_COUNT, CATEGORY_COUNT, PART_COUNT = 10, 16, 50
OCTREE_DEPTH = 5  # 32 cells per side


@dataclass(frozen=True)
class Peer:
    network: torch.nn.Module
    forward: Callable[[torch.Tensor], torch.Tensor]  # (B, N, 3) in the unit sphere -> scores in the last axis
    device: str

    def __post_init__(self) -> None:
        self.network.to(self.device).eval()

    def make_batch(self, clouds: Sequence[np.ndarray]) -> torch.Tensor:
        points = torch.as_tensor(np.stack(clouds), dtype=torch.float32, device=self.device)
        points = points - points.mean(dim=1, keepdim=True)
        return points / points.norm(dim=2, keepdim=True).amax(dim=1, keepdim=True)

    @torch.inference_mode()
    def predict_labels(self, clouds: Sequence[np.ndarray]) -> np.ndarray:
        return self.forward(self.make_batch(clouds)).argmax(dim=-1).cpu().numpy()


def find_checkout_file(directory: Path | None, option: str, name: str) -> Path:
    if directory is None or not (directory / name).is_file():
        raise UnavailableError(f"{option} must name a checkout that has {name}")
    return directory / name


def import_pointnet_module(options: Options, name: str) -> ModuleType:
    models = find_checkout_file(options.pointnet, "--pointnet", f"models/{name}.py").parent
    # Its files import each other both with and without the package's name.
    with patch.object(sys, "path", [str(models), str(models.parent), *sys.path]):
        return import_module(name)


def load_pointnet(options: Options, name: str = "pointnet_cls") -> Peer:
    network = import_pointnet_module(options, name).get_model(CLASS_COUNT, normal_channel=False)
    return Peer(network, lambda points: network(points.transpose(1, 2))[0], options.device)


def load_pointnet2(options: Options) -> Peer:
    return load_pointnet(options, "pointnet2_cls_ssg")


def load_part_network(options: Options, name: str) -> Peer:
    network = import_pointnet_module(options, name).get_model(PART_COUNT, normal_channel=False)
    category = torch.eye(CATEGORY_COUNT, device=options.device)[:1, None]
    return Peer(
        network,
        lambda points: network(points.transpose(1, 2), category.repeat(len(points), 1, 1))[0],
        options.device,
    )


def load_dgcnn(options: Options) -> Peer:
    path = find_checkout_file(options.dgcnn, "--dgcnn", "model.py")
    module = ModuleType("dgcnn")
    # The checkout names CUDA as the device of one index tensor, and so cannot run on a CPU as it is.
    source = path.read_text(encoding="utf-8").replace("torch.device('cuda')", "x.device")
    exec(compile(source, path, "exec"), module.__dict__)
    network = module.DGCNN_cls(SimpleNamespace(k=20, emb_dims=1024, dropout=0.5), CLASS_COUNT)
    return Peer(network, lambda points: network(points.transpose(1, 2)), options.device)


def load_ocnn(options: Options, occupied_only: bool) -> Peer:
    """O-CNN's LeNet, with the octree built for each batch as our grid is."""
    if find_spec("ocnn") is None:
        raise UnavailableError("O-CNN is missing: pip install --no-deps ocnn")
    if "torchvision" not in sys.modules:  # only its image model uses this, and it would pin another torch
        sys.modules.update({"torchvision": MagicMock(), "torchvision.models": MagicMock()})
        import_module("ocnn")
        del sys.modules["torchvision"], sys.modules["torchvision.models"]
    ocnn = import_module("ocnn")
    network = ocnn.models.LeNet(3, CLASS_COUNT, stages=OCTREE_DEPTH - 2, nempty=occupied_only)

    def forward(points: torch.Tensor) -> torch.Tensor:
        count, size, _ = points.shape
        batch_indices = torch.arange(count, device=points.device).repeat_interleave(size)[:, None]
        octree = ocnn.octree.Octree(OCTREE_DEPTH, full_depth=2, batch_size=count, device=points.device)
        octree.build_octree(
            ocnn.octree.Points(0.99 * points.reshape(-1, 3), batch_id=batch_indices, batch_size=count)
        )
        octree.construct_all_neigh()
        return network(octree.get_input_feature("P", occupied_only), octree, OCTREE_DEPTH)

    return Peer(network, forward, options.device)


def load_onnx_pointnet(options: Options) -> Labeler:
    """PointNet exported to ONNX Runtime's CPU provider, with all of its graph optimizations."""
    if options.device != "cpu" or find_spec("onnxruntime") is None:
        raise UnavailableError("ONNX Runtime is timed on the CPU only, and needs the dev extra")
    import onnxruntime

    model_file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but ten times faster
        torch.onnx.export(
            load_pointnet(options).network,
            (torch.zeros(2, 3, 1024),),
            model_file,  # type: ignore[arg-type]
            input_names=["points"],
            output_names=["scores"],
            dynamic_axes={"points": {0: "batch"}},
            dynamo=False,
        )
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model_file.getvalue(), session_options, ["CPUExecutionProvider"])

    def predict_labels(clouds: Sequence[np.ndarray]) -> np.ndarray:
        points = np.stack(clouds, dtype=np.float32).mT.copy()
        points -= points.mean(axis=2, keepdims=True)
        points /= np.linalg.norm(points, axis=1, keepdims=True).max(axis=2, keepdims=True)
        return session.run(["scores"], {"points": points})[0].argmax(axis=1)

    return predict_labels


def load_available[Loaded](loaders: Mapping[str, Callable[[], Loaded]]) -> tuple[dict[str, Loaded], str]:
    """The peers that load, and a note that names the others. Raises UnavailableError if none does."""
    loaded, errors = {}, {}
    for name, load in loaders.items():
        try:
            loaded[name] = load()
        except UnavailableError as error:
            errors[name] = str(error)
    if not loaded:
        raise UnavailableError("; ".join(dict.fromkeys(errors.values())))
    return loaded, f"; **not compared** with {', '.join(errors)}" if errors else ""


def load_point_classifiers(options: Options) -> tuple[dict[str, Peer], str]:
    loaders = {"PointNet": load_pointnet, "PointNet++": load_pointnet2, "DGCNN": load_dgcnn}
    return load_available({name: partial(load, options) for name, load in loaders.items()})


def load_classifiers(options: Options) -> tuple[dict[str, Labeler], str]:
    return load_available(
        {
            "PointNet": lambda: load_pointnet(options).predict_labels,
            "PointNet on ONNX Runtime": lambda: load_onnx_pointnet(options),
            "PointNet++": lambda: load_pointnet2(options).predict_labels,
            "DGCNN": lambda: load_dgcnn(options).predict_labels,
            "O-CNN": lambda: load_ocnn(options, occupied_only=False).predict_labels,
            "O-CNN (non-empty nodes)": lambda: load_ocnn(options, occupied_only=True).predict_labels,
        }
    )
