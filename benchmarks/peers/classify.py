"""Fine-tuning and prediction by transformers. Here, `packed` means batches sorted by length."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from jaxsent.encoders.transformer import names
from jaxsent.methods.domain.classify import hub
from jaxsent.methods.tuning import CLIP, WARM_UP

# The rows of sixteen steps are sorted together, and any few steps in a row are of mean length.
_ORDER = 0, 15, 7, 8, 3, 12, 4, 11, 1, 14, 6, 9, 2, 13, 5, 10


class Peer:
    def __init__(
        self, course: Any, stage: Any, seed: int, weights: Any, device: str, **options: bool
    ) -> None:
        self.course, self.stage, self.seed, self.device = course, stage, seed, device
        self.sorted, self.autocast = (
            options["packed"],
            stage.program.objective.network.dtype != "float32",
        )
        saved, labels = hub.saved(course.model, stage.inputs.frozen | weights), course.classes
        with tempfile.TemporaryDirectory() as folder:
            files = hub.export(
                saved, [*map(str, range(labels))], "", course.config.model.max_tokens
            )
            for name, data in files.items():
                Path(folder, name).write_bytes(data)
            self.tokenizer = AutoTokenizer.from_pretrained(folder)
            # By default, transformers looks for kernels to download.
            model = AutoModelForSequenceClassification.from_pretrained(folder, use_kernels=False)
        self.model, tensors = model.to(device), dict(model.named_parameters())
        for name, module in model.named_modules():
            if isinstance(module, torch.nn.Dropout):  # jaxsent has none on attention's weights.
                inside = name.endswith(("attention.dropout", "self.dropout"))
                module.p = 0.0 if inside else stage.inputs.dropout
        sources = names.sources(course.model.architecture).items()
        self.trained = {n: tensors[own.name] for n, own in sources if n.split("/")[0] in weights}
        model.requires_grad_(False)

        def kind(name: str) -> tuple[float, int]:
            return stage.inputs.rates[name.split("/")[0]], self.trained[name].ndim

        groups = [
            {"params": [t.requires_grad_() for n, t in self.trained.items() if kind(n) == own]}
            | {"peak": own[0], "weight_decay": stage.inputs.weight_decay * (own[1] - 1)}
            for own in sorted(set(map(kind, self.trained)))
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)
        self.forward: Any = torch.compile(model, dynamic=True) if options["compiled"] else model

    def _logits(self, pieces: Any, rows: np.ndarray, training: bool) -> torch.Tensor:
        if self.model.training != training:
            self.model.train(training)
        texts = [pieces.ids[slice(*pieces.bounds[n : n + 2])].tolist() for n in rows]
        batch = self.tokenizer.pad({"input_ids": texts}, return_tensors="pt").to(self.device)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocast):
            return self.forward(**batch).logits.float()

    def _rows(self, step: int) -> np.ndarray:
        first = step - step % len(_ORDER)
        steps = range(first, first + len(_ORDER)) if self.sorted else [step]
        drawn = [self.stage.streams["rows"].draw(self.seed, "rows", own) for own in steps]
        rows = self.course.rows(adapt=False)[np.concatenate(drawn)]
        rows = rows[np.argsort(self.course.short.lengths[rows])]
        return np.split(rows, len(steps))[_ORDER[step - first] * self.sorted]

    def step(self, step: int) -> None:
        rows, inputs = self._rows(step), self.stage.inputs
        logits = self._logits(self.course.short, rows, training=True)
        labels = torch.tensor(self.course.pools.labels[rows], dtype=torch.long, device=self.device)
        self.optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        torch.nn.utils.clip_grad_norm_(self.trained.values(), CLIP)
        progress = (step + 0.5) / inputs.steps
        share = min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        for group in self.optimizer.param_groups:
            group["lr"] = share * group["peak"]
        self.optimizer.step()

    def predict(self, index: np.ndarray) -> torch.Tensor:
        return self._logits(self.course.pieces, index, training=False)

    def weights(self) -> dict[str, np.ndarray]:
        """A key's bias has no effect on attention, so its gradient is only rounding."""
        return {
            name.replace("/", "."): own.detach().t().cpu().numpy()
            for name, own in self.trained.items()
            if not name.endswith("key/bias")
        }
