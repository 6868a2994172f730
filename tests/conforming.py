"""Every method at a tiny size. As a command, this trains them all and prints their losses."""

import argparse
import inspect
import json
from pathlib import Path

from jaxsent import api, engine, methods
from jaxsent.api import tasks
from jaxsent.config import loading
from jaxsent.engine.stack import Stack
from jaxsent.methods.domain.classify.objective import LOSSES
from tests.helpers import SAMPLE, write_opposed, write_paragraphs, write_sentences, write_trees
from tests.tiny_models import write_model

STEPS = 20
SMALL = {
    "model.vectors": None,
    "model.dim": 8,
    "model.filters": 8,
    "model.hidden": 8,
    "model.width": 8,
    "model.category_layers": [8],
    "model.polarity_layers": [8],
    "model.tagger_dim": 8,
    "model.label_dim": 4,
    "cycled_rl.classifier_epochs": 0,
    "cycled_rl.neutralizer_epochs": 0,
    "cycled_rl.cycle_epochs": 0,
    "features.terms": 300,
    "cnn_aux.min_uses": 2,
    "train.batch_size": 5,  # Two shards do not divide it, nor its halves.
    "train.epochs": 0,
    "train.min_steps": STEPS,
    "train.evaluations": 4,
    "train.patience": 4,
    "engine.checkpoint_seconds": 0,
    "hatn.min_votes": 1,
    "hatn.tag_filter": False,
}
# A second run for the same stack, with its own seed, rate and vocabulary.
OTHER = {"seed": 1, "train.learning_rate": 0.003, "model.min_count": 3, "features.terms": 200}
CONFIGS = [
    name
    for name in methods.METHODS.entries()
    if name in loading.shipped() and inspect.isgeneratorfunction(methods.get(name).train)
    if name != "antonyms"  # Its one stage is the judge, which every rewriter has.
] + ["hatn_paper"]  # It has an optimiser of its own.

DATA = {tasks.CLASSIFICATION: SAMPLE}
OWN = {"autoencoder": {"train.dropout": 0.1}}


def write_data(folder, lender):
    DATA[tasks.TREES] = {"data.train": write_trees(folder / "trees.txt")}
    DATA[tasks.AUTOENCODING] = {"data.train": write_paragraphs(folder / "paragraphs.csv")}
    sentences = write_sentences(folder / "sentences.csv")
    DATA[tasks.REWRITING] = {"data.train": sentences, "model.max_vocabulary": 16}
    DATA[tasks.ASPECTS] = {"data.train": write_opposed(folder / "opinions.xml", 60)}
    losses = {f"classify.{name}": 0.5 for name in LOSSES}
    OWN["classify"] = losses | {
        "model.encoder": write_model(folder / "hub", n_layers=1),
        "train.max_tokens": 32,
        "train.frozen_layers": 0,
    }
    hub = {"model.encoder": folder / "hub", "train.frozen_layers": 0, "train.head_rate": 1e-3}
    unlabelled = write_paragraphs(folder / "unlabelled.csv", 20)
    OWN["aspects"] = hub | {"model.matcher": None, "data.unlabelled": unlabelled}
    OWN["rewrite"] = hub | {"rewrite.cycles": 0}  # A cycle is the same program on other targets.
    OWN["encode_classify"] = {"model.encoder": lender}


def start(name, changes=(), folder=None):
    known, task = loading.to_values(api.resolve(name)), tasks.of(api.resolve(name))
    keys = DATA[task] | SMALL | OWN.get(name, {}) | dict(changes)
    config = api.resolve(name, {k: v for k, v in keys.items() if k in known})
    generator = methods.get(config.method).train(config, task.load(config.data).training)
    return engine.Run(generator, config.seed, folder), config


def main():
    parser = argparse.ArgumentParser()
    for option in ("lender", "keys", "--coordinator"):
        parser.add_argument(option)
    for option in ("runs", "--processes", "--process-id"):
        parser.add_argument(option, type=int)
    options, found, flops, initialise = parser.parse_args(), {}, [], Stack.initialise
    engine.hosts.connect(False, options.coordinator, options.processes, options.process_id)
    engine.use_compilation_cache()
    (folder := Path(f"data{options.process_id}")).mkdir(exist_ok=True)
    write_data(folder, options.lender)
    keys = {"train.batch_size": 50, "train.evaluations": 1} | json.loads(options.keys)

    def counted(stack):
        if stack.plan.parallel == "jit" and stack.runs[0][1] == 0:
            flops.append(stack.traced(range(STEPS)).lower().compile().cost_analysis()["flops"])
        initialise(stack)

    Stack.initialise = counted
    for name in CONFIGS:
        runs, configs = zip(
            *(start(name, keys | {"seed": n}) for n in range(options.runs)), strict=True
        )
        engine.train(runs, configs[0].engine)
        losses = [[stage["history"][0]["train"] for stage in run.stages] for run in runs]
        found[name], flops[:] = {"losses": losses, "flops": flops[:]}, []
        Path(f"found{options.process_id or 0}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main()
