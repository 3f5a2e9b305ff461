"""First weights, and building a model without them when stored ones will follow."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, wrap_torch_function


@wrap_torch_function(lambda weight, gates: (weight,))
def orthogonal_gates_(weight: Tensor, gates: int) -> None:
    """Each gate's matrix then neither grows nor shrinks the state (Saxe et al., 2014)."""
    for gate in weight.chunk(gates):
        nn.init.orthogonal_(gate)


_RANDOM_FILLS = (
    *(orthogonal_gates_, Tensor.uniform_, Tensor.normal_),
    *(nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_),
)


class WithoutFirstWeights(TorchFunctionMode):
    """Drawing them would take longer than all the rest of loading a model."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _RANDOM_FILLS and isinstance(target := args[0] if args else kwargs["tensor"], nn.Parameter):
            return target
        return func(*args, **kwargs or {})
