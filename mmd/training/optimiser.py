"""Adam and RMSProp as one fused kernel, with all of their state in tensors on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

RMSPROP_DECAY = 0.9
EPSILON = 1e-10

# Torch has no fused RMSProp. But Adam without momentum is RMSProp, apart from a bias correction
# that vanishes when the step count starts high.
BETAS_AND_FIRST_STEP = {
    "adam": (0.9, 0.99, 0.0),
    "rmsprop": (0.0, RMSPROP_DECAY, 1e4),
    "gentle_adam": (0.5, 0.999, 0.0),
    "sgd": (0.0, 0.0, 0.0),
}


class Optimiser:
    """Torch's functional Adam. Its class would import the compiler, which takes a second."""

    def __init__(self, net: nn.Module, name: str, weight_decay: float = 0.0) -> None:
        self._beta1, self._beta2, first_step = BETAS_AND_FIRST_STEP[name]
        self._weight_decay, self._plain = weight_decay, name == "sgd"
        learned = {name: one for name, one in net.named_parameters() if one.requires_grad}
        self._names = list(learned)
        self.parameters: list[Tensor] = list(learned.values())
        self._rate, self._rate_on_device = 0.0, self.parameters[0].new_zeros(())
        self._state = {
            "exp_avg": [torch.zeros_like(parameter) for parameter in self.parameters],
            "exp_avg_sq": [torch.zeros_like(parameter) for parameter in self.parameters],
            "step": [parameter.new_full((), first_step) for parameter in self.parameters],
        }

    def set_learning_rate(self, rate: float) -> None:
        if rate != self._rate:  # It costs a GPU a kernel.
            self._rate = rate
            self._rate_on_device.fill_(rate)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        if self._plain:
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                parameter.sub_(self._rate_on_device * gradient)
            return
        # The compiler fuses plain Adam, and spreads it over more of a GPU than torch's kernel does.
        compiling = torch.compiler.is_compiling()
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            self._state["exp_avg"],
            self._state["exp_avg_sq"],
            [],
            self._state["step"],  # Given by name, CUDA tensors here make torch refuse to compile.
            fused=not compiling,
            foreach=compiling,
            capturable=compiling,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=self._beta1,
            beta2=self._beta2,
            lr=self._rate_on_device,
            weight_decay=self._weight_decay,
            eps=EPSILON,
            maximize=False,
        )

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{name}.{key}": tensor
            for key, tensors in self._state.items()
            for name, tensor in zip(self._names, tensors, strict=True)
        }
