"""Each public format with small random weights, and a server on this machine that publishes them."""

import hashlib
import json
import os
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

from MultiModalSegLib.models.home import home_folder
from MultiModalSegLib.models.public import public_models

SEQUENCES = {"t1ce": "T1c", "t1": "T1", "t2": "T2", "flair": "FLAIR"}
BUNDLE_NETWORK = {"init_filters": 8, "blocks_down": [1, 2, 1], "blocks_up": [1, 1]}
CT_CLASSES = (
    *("background", "liver", "aorta", "heart_myocardium", "heart_atrium_left", "heart_ventricle_left"),
    *("heart_atrium_right", "heart_ventricle_right", "pulmonary_artery", "trachea"),
)


def balanced(network, head):
    """Its weights, with the last layer set so that each output wins somewhere."""
    import torch

    with torch.no_grad():
        head.weight -= head.weight.mean(1, keepdim=True)
        head.bias.fill_(0.01)  # at 0, a voxel with no active feature would lie on the threshold
    return network.state_dict()


def _write_bundle(folder, config, inputs, outputs):
    import torch
    from monai.networks.nets import SegResNet

    modality = "CT" if len(inputs) == 1 else "MR"
    ports = {
        "inputs": {"image": {"modality": modality, "channel_def": dict(enumerate(inputs))}},
        "outputs": {"pred": {"channel_def": dict(enumerate(outputs))}},
    }
    for part in ("configs", "models"):
        (folder / part).mkdir(parents=True)
    shape = {**BUNDLE_NETWORK, "in_channels": len(inputs), "out_channels": len(outputs)}
    config = {"network_def": {"_target_": "SegResNet", **shape, "dropout_prob": 0.2}, **config}
    (folder / "configs/inference.json").write_text(json.dumps(config))
    (folder / "configs/metadata.json").write_text(json.dumps({"network_data_format": ports}))
    torch.manual_seed(0)
    network = SegResNet(**shape)
    torch.save(balanced(network, network.conv_final[2].conv), folder / "models/model.pt")
    return folder


def _composed(**steps):
    transforms = [{"_target_": name, "keys": "image", **settings} for name, settings in steps.items()]
    return {"_target_": "Compose", "transforms": transforms}


def write_brats_bundle(folder, window_xyz=(24, 24, 16), order=tuple(SEQUENCES), **changes):
    config = {
        "imports": ["$import pathlib"],
        "window": window_xyz,
        "preprocessing": _composed(
            LoadImaged={}, NormalizeIntensityd={"nonzero": True, "channel_wise": True}
        ),
        "inferer": {"_target_": "SlidingWindowInferer", "roi_size": "@window", "overlap": 0.5},
    }
    regions = ["Tumor core", "Whole tumor", "Enhancing tumor"]
    return _write_bundle(folder, config | changes, [SEQUENCES[name] for name in order], regions)


def write_ct_bundle(folder, window_xyz=(16, 24, 12), classes=CT_CLASSES, **changes):
    config = {
        "displayable_configs": {"highres": True, "sw_overlap": 0.25},
        "pixdim": "$[1.5, 1.5, 1.5] if @displayable_configs#highres else [3.0, 3.0, 3.0]",
        "preprocessing": _composed(
            LoadImaged={},
            EnsureChannelFirstd={},
            Orientationd={"axcodes": "RAS"},
            Spacingd={"pixdim": "@pixdim", "mode": "bilinear"},
            NormalizeIntensityd={"nonzero": True},
            ScaleIntensityd={"minv": -1.0, "maxv": 1.0},
        ),
        "inferer": {
            "_target_": "SlidingWindowInferer",
            "roi_size": window_xyz,
            "overlap": "@displayable_configs#sw_overlap",
            "mode": "gaussian",
            "padding_mode": "replicate",
        },
    }
    return _write_bundle(folder, config | changes, ["image"], classes)


def write_auto3dseg(folder, network=(), **changes):
    """`network` and `changes` alter the config alone, and not the weights."""
    import torch
    from monai.networks.nets import SegResNetDS

    shape = {"init_filters": 4, "blocks_down": [1, 1, 1], "in_channels": 4, "out_channels": 3, "dsdepth": 2}
    config = {
        "network": {"_target_": "SegResNetDS", **shape, "norm": "INSTANCE_NVFUSER", **dict(network)},
        "sigmoid": True,
        "class_index": [[1, 2, 3], [1, 3], [3]],
        "normalize_mode": "meanstd",
        "intensity_bounds": [0.0, 1000.0],
        "resample_resolution": [1.0, 1.0, 1.0],
        "roi_size": [24, 20, 16],
        "data_file_base_dir": "/data/somebody",
    }
    torch.manual_seed(0)
    built = SegResNetDS(**shape, norm="instance")
    folder.mkdir(parents=True)
    state = balanced(built, built.up_layers[-1]["head"])
    torch.save({"state_dict": state, "config": config | changes, "epoch": 1}, folder / "model.pt")
    (folder / "labels.csv").write_text("LabelValue,Name\n3,Neoplasm\n2,Edema\n1,Necrosis\n")
    return folder


def zipped(folder):
    """The folder's archive, beside it."""
    shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
    return folder.with_name(f"{folder.name}.zip")


class Publisher(ThreadingHTTPServer):
    """Serves `files` by name, and notes each request's method and range in `asked`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.asked, self._checksums = {}, [], {}
        self.cut_after = None  # bytes of an answer, after which the connection is closed
        self.stalls = False  # it is then held open, until this is false again
        self.heeds = {"HEAD", "Range", "If-Range"}
        self.write_catalogue()

    def publish(self, name, content, checksum=False):
        self.files[public_models()[name].file_name] = content
        self._checksums[name] = f"sha1:{hashlib.sha1(content).hexdigest()}" if checksum else ""
        self.write_catalogue()

    def write_catalogue(self):
        """Every public model gets this server's address, so that no test can reach the real one."""
        tables = [
            f'[{name}]\nurl = "{self.url}/{public.file_name}"\nchecksum = "{self._checksums.get(name, "")}"\n'
            for name, public in public_models().items()
        ]
        home_folder().mkdir(parents=True, exist_ok=True)
        (home_folder() / "public.toml").write_text("".join(tables))


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer(with_body=False)

    def do_GET(self):
        self._answer(with_body=True)

    def _answer(self, with_body):
        server, wanted = self.server, self.headers["Range"]
        server.asked.append((self.command, wanted))
        content = server.files.get(self.path.lstrip("/"))
        if content is None or not (with_body or "HEAD" in server.heeds):
            return self.send_error(404 if content is None else 405)
        tag = f'"{hashlib.sha1(content).hexdigest()}"'
        is_part = wanted and "Range" in server.heeds
        is_part = is_part and ("If-Range" not in server.heeds or self.headers["If-Range"] == tag)
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if is_part else 0
        self.send_response(206 if is_part else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content) - start))
        if is_part:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        if with_body:
            with suppress(ConnectionError):
                self.wfile.write(content[start:][: server.cut_after])
            while server.stalls:
                time.sleep(0.01)

    def log_message(self, *arguments):
        pass


@contextmanager
def publishing():
    with Publisher() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            # Should a request for a real address ever slip through, it ends at this server.
            with patch.dict(os.environ, {"no_proxy": "127.0.0.1", "https_proxy": server.url}):
                yield server
        finally:
            server.stalls = False
            server.shutdown()
