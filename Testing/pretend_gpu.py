"""A GPU for machines without one: it computes on the CPU, but is as strict about where tensors lie.

A tensor on it cannot meet one that is not, nor become an array. A network's own weights are not followed.
"""

from collections import Counter

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("meta")
_MAY_MIX = ("copy_", "__getitem__", "__setitem__")


class _OnCard(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl


def _placed(tensor, on_card):
    return tensor.as_subclass(_OnCard if on_card else Tensor)


class PretendGpu(TorchFunctionMode):
    def __init__(self, full_at=None):
        super().__init__()
        self._full_at = full_at  # the function in which it runs out of memory
        self.calls = Counter()  # what ran on the GPU
        self.brought_back = []  # the number type of each volume that left it

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, Tensor)]
        on_card = any(isinstance(one, _OnCard) for one in tensors)
        if name == "__get__" and on_card:
            known = {"device": GPU, "is_cpu": False}
            if func.__self__.__name__ in known:
                return known[func.__self__.__name__]
        if name in ("to", "cpu"):
            return self._moved(func, args, kwargs)
        if kwargs.get("device") == GPU:
            kwargs["device"], on_card = "cpu", True
        if not on_card:
            return func(*args, **kwargs)
        assert name not in ("numpy", "__array__"), "A tensor on the GPU cannot become an array."
        strangers = [t for t in tensors if t.dim() and not isinstance(t, _OnCard | nn.Parameter)]
        assert not strangers or name in (*_MAY_MIX, "batch_norm"), f"{name} mixes the CPU and the GPU."
        if name == self._full_at:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        self.calls[name] += 1
        return tree_map_only(Tensor, lambda one: _placed(one, True), func(*args, **kwargs))

    def _moved(self, func, args, kwargs):
        tensor, *wishes = args
        was_there = goes_there = isinstance(tensor, _OnCard)
        for index, wish in enumerate(wishes):
            if isinstance(wish, torch.device):
                goes_there, wishes[index] = wish == GPU, "cpu"
            elif isinstance(wish, Tensor):
                goes_there = isinstance(wish, _OnCard)
        goes_there &= func.__name__ != "cpu"
        result = func(tensor, *wishes, **kwargs)
        if was_there and not goes_there and result.dim() > 2:
            self.brought_back.append(result.dtype)
        return result if isinstance(tensor, nn.Parameter) else _placed(result, goes_there)
