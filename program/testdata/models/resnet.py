"""Exports ResNet-18 from PyTorch with iree-turbine, and runs it in PyTorch.

usage: resnet.py WEIGHTS.safetensors FOLDER

It writes model.mlir and model.irpa, and case.safetensors with an input and its output.
"""

import sys
from pathlib import Path

import timm
import torch
from iree.turbine import aot
from safetensors.torch import save_file


def main(weights: Path, folder: Path) -> None:
    model = timm.create_model("resnet18", checkpoint_path=weights).eval()
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(1))
    with torch.no_grad():
        save_file({"image": image, "want": model(image)}, folder / "case.safetensors")

    aot.externalize_module_parameters(model, external_scope="model")
    aot.save_module_parameters(folder / "model.irpa", model)
    aot.export(model, image).save_mlir(folder / "model.mlir")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
