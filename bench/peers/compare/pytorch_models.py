"""Whole models on PyTorch: the counterparts of model_works.cpp. Each imports its own library, which takes memory."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from bench.peers.compare.pytorch_kernels import compiled_if_asked, tensor
from bench.peers.compare.work import Arrays, Options, Work, seconds
from bench.peers.tag_transformer import TagTransformer, pad
from bench.peers.train_inflection import fair_sample, read_examples, sorted_batches


class Trainer:
    """Takes optimizer steps, and remembers the last loss."""

    def __init__(self, optimizer: torch.optim.Optimizer, before_step: Callable[[], object] = dict) -> None:
        self.optimizer, self.before_step, self.loss = optimizer, before_step, 0.0

    def step(self, loss_of: Callable[..., Tensor], *batch: Tensor) -> float:
        self.optimizer.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        self.before_step()
        self.optimizer.step()
        self.loss = float(loss.item())
        return self.loss

    def facts(self) -> dict[str, float]:
        return {"loss": self.loss}


def loss_and_gradients(loss: float, model: nn.Module) -> Arrays:
    return {"loss": loss} | {name: p.grad.double().norm().item() for name, p in model.named_parameters()}


def resnet18(options: Options) -> nn.Module:
    import torchvision

    model = torchvision.models.resnet18()
    model.load_state_dict(load_file(options["weights"]))
    return model.to(memory_format=torch.channels_last) if options.get("channels_last") else model


def resnet_inference(options: Options, inputs: Arrays) -> Work:
    model, images = resnet18(options).eval(), tensor(inputs["images"], options)
    if options.get("frozen"):
        model = torch.compile(model, options={"freezing": True})
    results = {}

    def infer() -> None:
        with torch.no_grad():
            results["logits"] = model(images).numpy()

    return Work(lambda: seconds(infer), lambda: results)


def resnet_training(options: Options, inputs: Arrays) -> Work:
    model = resnet18(options)
    images, labels = tensor(inputs["images"], options), tensor(inputs["labels"], options)
    trainer = Trainer(torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, fused=True))
    loss = compiled_if_asked(lambda x, y: nn.functional.cross_entropy(model(x), y), options)

    def results() -> Arrays:
        model.load_state_dict(load_file(options["weights"]))
        return loss_and_gradients(trainer.step(loss, images, labels), model)

    return Work(lambda: seconds(lambda: trainer.step(loss, images, labels)), results, trainer.facts)


def inflection(options: Options, inputs: Arrays) -> Work:
    examples, shape = read_examples(Path(options["data"]))
    batches = fair_sample(sorted_batches(examples, options["batch_size"]), options["steps"])
    # Collating ahead of the clock is a favour that wick does not get.
    tensors = [(pad([src for src, _ in batch]), pad([tgt for _, tgt in batch])) for batch in batches]
    model = TagTransformer(shape)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4, betas=(0.9, 0.98), fused=True)
    trainer = Trainer(optimizer, lambda: nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True))
    loss = compiled_if_asked(model.loss, options, dynamic=True)

    def run() -> float:
        # A batch at the end of the epoch may be short.
        share = options["steps"] * options["batch_size"] / sum(map(len, batches))
        return float(share * seconds(lambda: [trainer.step(loss, *batch) for batch in tensors]))

    def first_sequences(side: str) -> Tensor:
        sequences = torch.from_numpy(inputs[side]).split(inputs[f"{side}_lengths"].tolist())
        return pad([sequence.tolist() for sequence in sequences[: options["checked"]]])

    def results() -> Arrays:
        checked = TagTransformer(dataclasses.replace(shape, dropout=0))
        checked.load_state_dict(load_file(options["weights"]))
        source, target = first_sequences("source"), first_sequences("target")
        total = checked.loss(source, target) * target[1:].count_nonzero()
        total.backward()
        return loss_and_gradients(total.item(), checked)

    return Work(run, results, trainer.facts)


def language_model(options: Options) -> nn.Module:
    import transformers

    # Transformers' own tanh GELU is several ops, where PyTorch's is one.
    return transformers.AutoModelForCausalLM.from_pretrained(
        options["model"], dtype=torch.float32, activation_function="gelu_pytorch_tanh"
    )


def language(options: Options, inputs: Arrays) -> Work:
    """A bare loop, which spares it the overhead of generate()."""
    import transformers

    model = language_model(options)
    if options.get("transposed"):
        for module in model.modules():
            if isinstance(module, transformers.Conv1D):
                module.weight.data = module.weight.data.t().contiguous().t()
    prompt, following = tensor(inputs["prompt"], options), tensor(inputs["following"], options)
    results = {}

    def step(tokens: Tensor, cache: object) -> int:
        logits = model(tokens.view(1, -1), past_key_values=cache, logits_to_keep=1).logits[0, -1]
        results["logits"] = logits.numpy()
        return int(results["logits"].argmax())

    def run() -> float:
        with torch.inference_mode():
            cache = transformers.DynamicCache(config=model.config)
            step(prompt, cache)
            return seconds(lambda: [step(token, cache) for token in following])

    return Work(run, lambda: results)


def lora(options: Options, inputs: Arrays) -> Work:
    import peft

    config = peft.LoraConfig(r=8, lora_alpha=16, target_modules=["c_attn"], fan_in_fan_out=True)
    model = peft.get_peft_model(language_model(options), config).train()
    matrices = {name.replace(".default", ""): p for name, p in model.named_parameters() if p.requires_grad}
    trainer = Trainer(torch.optim.AdamW(matrices.values(), fused=True))
    tokens = tensor(inputs["tokens"], options)

    def loss_of(tokens: Tensor) -> Tensor:
        logits = model(tokens[:, :-1], use_cache=False).logits
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    loss = compiled_if_asked(loss_of, options)

    def results() -> Arrays:
        peft.set_peft_model_state_dict(model, load_file(options["weights"]))
        model.eval()  # no dropout
        trainer.step(loss_of, tokens)
        model.train()
        return {"loss": trainer.loss} | {name: matrix.grad.numpy() for name, matrix in matrices.items()}

    return Work(lambda: seconds(lambda: trainer.step(loss, tokens)), results, trainer.facts)


WORKS = {work.__name__: work for work in (resnet_inference, resnet_training, inflection, language, lora)}
