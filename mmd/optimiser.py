"""Adam and RMSProp as one fused kernel, with all of their state in tensors on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

RMSPROP_DECAY = 0.9
EPSILON = 1e-10

# Torch has no fused RMSProp. But Adam without momentum is RMSProp, apart from a bias correction
# that vanishes when the step count starts high.
BETAS_AND_FIRST_STEP = {"adam": (0.9, 0.99, 0.0), "rmsprop": (0.0, RMSPROP_DECAY, 1e4)}


class Optimiser:
    """Torch's functional Adam. Its class would import the compiler, which takes a second."""

    def __init__(self, net: nn.Module, name: str, weight_decay: float = 0.0) -> None:
        self._beta1, self._beta2, first_step = BETAS_AND_FIRST_STEP[name]
        self._weight_decay = weight_decay
        self._names = [name for name, _ in net.named_parameters()]
        self.parameters: list[Tensor] = list(net.parameters())
        self.learning_rate = self.parameters[0].new_zeros(())
        self._state = {
            "exp_avg": [torch.zeros_like(parameter) for parameter in self.parameters],
            "exp_avg_sq": [torch.zeros_like(parameter) for parameter in self.parameters],
            "step": [parameter.new_full((), first_step) for parameter in self.parameters],
        }

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        # The compiler fuses plain Adam, and spreads it over more of a GPU than torch's kernel does.
        compiling = torch.compiler.is_compiling()
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            exp_avgs=self._state["exp_avg"],
            exp_avg_sqs=self._state["exp_avg_sq"],
            max_exp_avg_sqs=[],
            state_steps=self._state["step"],
            fused=not compiling,
            foreach=compiling,
            capturable=compiling,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=self._beta1,
            beta2=self._beta2,
            lr=self.learning_rate,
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
