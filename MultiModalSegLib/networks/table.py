"""The networks by name. Each loads only when asked for, since some bring slow imports."""

from importlib import import_module

from MultiModalSegLib.networks.base import Network

NETWORKS = {
    "compact": "compact.CompactUNet",
    "clicks": "clicks.ClickNetwork",
    "slices": "slices.SliceUNet",
    "thesis-unet": "thesis.ThesisUNet",
    "deepmedic": "deepmedic.DeepMedic",
    "highres3dnet": "highres.HighRes3DNet",
    "scalenet": "scalenet.ScaleNet",
    "classic-cnn": "scalenet.ClassicCNN",
    "segresnet": "segresnet.SegResNet",
    "segresnet-ds": "segresnet.SegResNetDS",
    "nnunet": "nnunet.NnUNet",
}


def network_class(name: str) -> type[Network]:
    module, _, class_name = NETWORKS[name].partition(".")
    return getattr(import_module(f"{__package__}.{module}"), class_name)
