"""Times `evaluate`'s greedy decoding beside that of transformers, which gets length-sorted batches too.

Both start from the examples' text, with the model loaded. Rounds alternate, and the median counts.
"""

import argparse
import functools
import itertools
import statistics
import time

import torch
import transformers

from c4forge.model.evaluation import TaskFiles
from c4forge.model.weights import load_ensemble

# The most tokens of an input and of a target.
LENGTHS = (512, 256)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 64], help="for transformers")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    models, vocabulary = load_ensemble([args.model])
    files = TaskFiles(args.task, validation=args.files)
    data = files.encode(False, vocabulary, LENGTHS, print)
    device = models[0].embedding.weight.device
    peer = transformers.T5ForConditionalGeneration.from_pretrained(args.model).to(device).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)

    def ours() -> list[str]:
        return files.encode(False, vocabulary, LENGTHS, lambda _: None).predict(models, vocabulary)

    @torch.inference_mode()
    def theirs(size: int) -> list[str]:
        texts = [example.input for example in data.examples]
        rows = tokenizer(texts, truncation=True, max_length=LENGTHS[0]).input_ids
        longest_first = sorted(range(len(rows)), key=lambda i: -len(rows[i]))
        outputs = {}
        for batch in itertools.batched(longest_first, size, strict=False):
            inputs = tokenizer.pad({"input_ids": [rows[i] for i in batch]}, return_tensors="pt").to(device)
            answers = peer.generate(**inputs, max_new_tokens=data.max_tokens)
            outputs |= zip(batch, tokenizer.batch_decode(answers, skip_special_tokens=True), strict=True)
        return [outputs[i] for i in range(len(rows))]

    runs = {"c4forge": ours}
    for size in args.batch_sizes:
        runs[f"transformers, batches of {size}"] = functools.partial(theirs, size)
    seconds = {name: [] for name in runs}
    scores = {}
    for _ in range(args.rounds):
        for name, run in runs.items():
            started = time.perf_counter()
            outputs = run()
            seconds[name].append(time.perf_counter() - started)
            scores[name] = ", ".join(f"{key} {value:.4f}" for key, value in data.score(outputs).items())
    print("| | Examples/s | c4forge's ratio | Scores |\n|---|--:|--:|---|")
    for name, times in seconds.items():
        median = statistics.median(times)
        ratio = median / statistics.median(seconds["c4forge"])
        print(f"| {name} | {len(data.examples) / median:,.1f} | {ratio:.2f} | {scores[name]} |")


if __name__ == "__main__":
    main()
