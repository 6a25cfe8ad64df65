"""A pretrained network, cut into frozen lower blocks and upper ones that are tuned.

The cut needs no knowledge of the architecture. The lower part is the whole network, stopped where
the first upper block begins. The upper part is the whole network too: its lower blocks hand their
input straight on, and the first upper block gets the stored states in place of that.
"""

import copy
import threading
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from xp.core import Array, InputError, current, devices, import_extra
from xp.pretrained.files import ModelFiles

_LARGEST_HALF = 65_504
_networks: dict[str, nn.Module] = {}  # by commit, so that all folds share one
_passed = threading.local()  # the states on their way into an upper part


class _Reached(Exception):
    pass


class Backbone(ModelFiles):
    """A subclass says how its inputs go in and how its outputs are pooled."""

    cut: int  # how many blocks are frozen

    def split(self, tuned: int | None) -> None:
        """Tune so many upper blocks, or with None all of them."""
        count = len(blocks_of(self.network))
        first = 0 if tuned is None else max(0, count - tuned)
        for self.cut in dict.fromkeys([first, 0]):
            vars(self).pop("_lower", None)
            if count and self._runs_in_parts():
                if self.cut != first:
                    current().report.note(f"{self.name} cannot be cut, so all of it is tuned.")
                return
        raise InputError(f"{self.name} is no stack of blocks, so xp cannot tune it.")

    def probe(self) -> tuple[Tensor, ...]:
        """Some valid inputs."""
        raise NotImplementedError

    def run(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def pooled(self, upper: "Upper", *batch: Tensor) -> Tensor:
        """One vector for each row, from the arrays of `States.batch`."""
        raise NotImplementedError

    def on_load(self, folder: Path) -> None:
        """Read what else the folder has."""

    @cached_property
    def network(self) -> Any:
        transformers = import_extra("transformers", "encoder")
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()  # of heads that the checkpoint has or lacks
        with self.folder() as folder:
            self.on_load(folder)
            if (network := _networks.get(self._commit or "")) is None:
                with self.refusing(), devices.deterministic(0):
                    loaded = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
                loaded = loaded.get_encoder() if loaded.config.is_encoder_decoder else loaded
                network = loaded.eval().requires_grad_(False)
        return _networks.setdefault(self._commit, network) if self._commit else network

    def lower(self, *inputs: Tensor) -> Array:
        """The states at the cut, in half precision. They are computed alike on every machine."""
        device = devices.select("auto")
        with torch.no_grad(), torch.autocast(device.type, enabled=False), devices.quick_products():
            try:
                self.run(self._lower.to(device), *(each.to(device) for each in inputs))
            except _Reached as reached:
                states = reached.args[0].clamp(-_LARGEST_HALF, _LARGEST_HALF)
        return states.half().cpu().numpy()  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        loaded = ("network", "_lower", "tokenizer")
        return {name: value for name, value in vars(self).items() if name not in loaded}

    @cached_property
    def _lower(self) -> nn.Module:
        def stop(_block: nn.Module, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
            raise _Reached(arguments[0] if arguments else options["hidden_states"])

        network = _sharing_weights(self.network, [])
        blocks_of(network)[self.cut].register_forward_pre_hook(stop, with_kwargs=True)
        return network

    def _runs_in_parts(self) -> bool:
        device = devices.select("auto")
        inputs = [each.to(device) for each in self.probe()]
        with torch.no_grad():
            with self.refusing():
                whole = self.run(self.network.to(device), *inputs)
            with suppress(RuntimeError, TypeError, IndexError, ValueError, KeyError):
                states = torch.from_numpy(self.lower(*inputs)).to(device)
                parts = Upper(self).to(device).eval()(states, *inputs)
                return bool((parts - whole).norm() < 0.01 * whole.norm())
        return False


class Upper(nn.Module):
    """Its parameters are copies of the upper blocks alone, and so are its stored weights."""

    def __init__(self, backbone: Backbone, dropout: float = 0.0) -> None:
        super().__init__()
        self.backbone, base = backbone, backbone.network
        network = _sharing_weights(base, blocks_of(base)[backbone.cut :])
        self.blocks = nn.ModuleList(blocks_of(network)[backbone.cut :]).requires_grad_(True)
        for part in self.blocks.modules():
            if isinstance(part, nn.Dropout):
                part.p = dropout
        self.hidden = {"network": network}  # from `parameters` and `state_dict`
        if lower := blocks_of(network)[: backbone.cut]:
            length = _length_of_output(backbone)
            for block in lower:
                vars(block)["forward"] = partial(_handed_on, length)
        self.blocks[0].register_forward_pre_hook(self._swap_states, with_kwargs=True)

    def train(self, mode: bool = True) -> Self:
        """Batch norms keep their pretrained statistics, to which the head was fitted."""
        for part in super().train(mode).modules():
            if hasattr(part, "running_mean"):
                part.eval()
        return self

    def forward(self, states: Tensor, *stand_ins: Tensor) -> Tensor:
        """`stand_ins` are inputs of the right shape, from which the network makes its masks."""
        network = self.hidden["network"]
        if next(network.parameters()).device != states.device:
            network.to(states.device)
        _passed.states = states.float()
        # On a CPU, the fused attention's gradient in bfloat16 takes as long as all the rest.
        is_plain = states.is_cpu and torch.is_autocast_enabled("cpu")
        with sdpa_kernel(SDPBackend.MATH) if is_plain else nullcontext():
            return self.backbone.run(network, *stand_ins)

    @staticmethod
    def _swap_states(_block: nn.Module, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Once only, as some networks call one block again and again."""
        if (states := vars(_passed).pop("states", None)) is None:
            return None
        if arguments:
            return (states, *arguments[1:]), options
        return arguments, options | {"hidden_states": states}


def blocks_of(network: nn.Module) -> list[nn.Module]:
    """The members of its outermost lists of modules, less bare layers such as a stem's."""

    def walk(module: nn.Module) -> Iterator[nn.Module]:
        for child in module.children():
            if isinstance(child, nn.ModuleList | nn.Sequential):
                yield from (each for each in child if any(each.children()))
            else:
                yield from walk(child)

    return list(walk(network))


def _sharing_weights(network: nn.Module, but_for: list[nn.Module]) -> nn.Module:
    own = {id(each) for block in but_for for each in block.parameters()}
    return copy.deepcopy(network, {id(p): p for p in network.parameters() if id(p) not in own})


def _length_of_output(backbone: Backbone) -> int:
    """Of the tuple that a block returns, or 0 where that is a bare tensor."""
    if "_tuple_length" not in vars(backbone):
        outputs, network = list[Any](), _sharing_weights(backbone.network, [])
        blocks_of(network)[0].register_forward_hook(lambda *call: outputs.append(call[2]))
        device = next(network.parameters()).device
        with torch.no_grad():
            backbone.run(network, *(each.to(device) for each in backbone.probe()))
        vars(backbone)["_tuple_length"] = 0 if isinstance(outputs[0], Tensor) else len(outputs[0])
    return int(vars(backbone)["_tuple_length"])


def _handed_on(length: int, hidden_states: Tensor, *_arguments: Any, **_options: Any) -> Any:
    return (hidden_states, *[None] * (length - 1)) if length else hidden_states
