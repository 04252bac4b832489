"""Trains a two-layer network through the broker.

The forward and backward passes are MIL programs that take the weights as inputs, so each is
compiled once however often the weights change. The device works in float16; the optimiser keeps
float32 weights here.
"""

from __future__ import annotations

from typing import Any

import aneb
import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

BATCH, INPUTS, HIDDEN, OUTPUTS = 64, 32, 64, 32
STEPS = 200
LEARNING_RATE = 0.2

X = f"tensor<fp16, [{BATCH}, {INPUTS}]>"
H = f"tensor<fp16, [{BATCH}, {HIDDEN}]>"
Y = f"tensor<fp16, [{BATCH}, {OUTPUTS}]>"
W1 = f"tensor<fp16, [{INPUTS}, {HIDDEN}]>"
W2 = f"tensor<fp16, [{HIDDEN}, {OUTPUTS}]>"
FLAGS = "bool no = const()[val = bool(false)]; bool yes = const()[val = bool(true)];"

FORWARD = f"""program(1.3) {{
    func main<ios18>({X} x, {W1} w1, {W2} w2) {{
        {FLAGS}
        {H} sums = matmul(x = x, y = w1, transpose_x = no, transpose_y = no);
        {H} hidden = tanh(x = sums);
        {Y} y = matmul(x = hidden, y = w2, transpose_x = no, transpose_y = no);
    }} -> (hidden, y);
}}"""

# The gradients of half the summed squared error. A mean would be too small for float16.
BACKWARD = f"""program(1.3) {{
    func main<ios18>({X} x, {H} hidden, {Y} error, {W2} w2) {{
        {FLAGS}
        {W2} w2_gradient = matmul(x = hidden, y = error, transpose_x = yes, transpose_y = no);
        {H} hidden_gradient = matmul(x = error, y = w2, transpose_x = no, transpose_y = yes);
        {H} squares = mul(x = hidden, y = hidden);
        {H} slope = sub(x = fp16(1), y = squares);
        {H} sums_gradient = mul(x = hidden_gradient, y = slope);
        {W1} w1_gradient = matmul(x = x, y = sums_gradient, transpose_x = yes, transpose_y = no);
    }} -> (w1_gradient, w2_gradient);
}}"""


class Network:
    def __init__(self, random: np.random.Generator) -> None:
        self.forward = aneb.load(aneb.Program(FORWARD, name="forward"))
        self.backward = aneb.load(aneb.Program(BACKWARD, name="backward"))
        self.weights: Tensors = {
            "w1": random.standard_normal((INPUTS, HIDDEN), np.float32) / INPUTS**0.5,
            "w2": random.standard_normal((HIDDEN, OUTPUTS), np.float32) / HIDDEN**0.5,
        }

    def loss_and_gradients(self, x: NDArray[Any], target: NDArray[Any]) -> tuple[float, Tensors]:
        ahead = self.forward(self.weights, x=x)
        error = ahead["y"] - target
        back = self.backward(x=x, hidden=ahead["hidden"], error=error, w2=self.weights["w2"])
        gradients = {name: back[f"{name}_gradient"].astype(np.float32) for name in self.weights}
        return float(np.mean(error**2)), gradients


def numpy_gradients(weights: Tensors, x: NDArray[Any], target: NDArray[Any]) -> Tensors:
    hidden = np.tanh(x @ weights["w1"])
    error = hidden @ weights["w2"] - target
    return {"w1": x.T @ (error @ weights["w2"].T * (1 - hidden**2)), "w2": hidden.T @ error}


def main() -> None:
    random = np.random.default_rng(0)
    network = Network(random)
    teacher = random.standard_normal((INPUTS, OUTPUTS)) / INPUTS**0.5
    print(f"training on {network.forward.device}")
    for step in range(STEPS + 1):
        x = random.standard_normal((BATCH, INPUTS))
        target = np.tanh(x @ teacher)
        loss, gradients = network.loss_and_gradients(x, target)
        if step % 50 == 0:
            exact = numpy_gradients(network.weights, x, target)
            gap = max(abs(gradients[n] - exact[n]).max() / abs(exact[n]).max() for n in exact)
            print(f"step {step:3}: loss {loss:.4f}, gradients within {gap:.2%} of NumPy's")
        for name, gradient in gradients.items():
            network.weights[name] -= LEARNING_RATE / BATCH * gradient


if __name__ == "__main__":
    main()
