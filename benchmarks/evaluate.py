"""Times `evaluate`'s greedy decoding beside that of transformers, which gets length-sorted batches too.

Both start from the examples' text, with the model loaded. Rounds alternate, and the median counts.
"""

import argparse
import statistics
import time

import torch
import transformers

from c4forge.model.evaluation import TaskFiles
from c4forge.model.weights import load_ensemble


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 64], help="for transformers")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    (models, vocabulary), files = load_ensemble([args.model]), TaskFiles(args.task, validation=args.files)
    device, data = models[0].embedding.weight.device, files.encode(False, vocabulary, (512, 256), print)
    peer = transformers.T5ForConditionalGeneration.from_pretrained(args.model).to(device).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)

    def ours() -> list[str]:
        return files.encode(False, vocabulary, (512, 256), lambda _: None).predict(models, vocabulary)

    @torch.inference_mode()
    def theirs(size: int) -> list[str]:
        rows = tokenizer(
            [example.input for example in data.examples], truncation=True, max_length=512
        ).input_ids
        order, outputs = sorted(range(len(rows)), key=lambda i: -len(rows[i])), {}
        for batch in (order[at : at + size] for at in range(0, len(order), size)):
            inputs = tokenizer.pad({"input_ids": [rows[i] for i in batch]}, return_tensors="pt").to(device)
            answers = peer.generate(**inputs, max_new_tokens=data.max_tokens)
            outputs |= zip(batch, tokenizer.batch_decode(answers, skip_special_tokens=True), strict=True)
        return [outputs[i] for i in range(len(rows))]

    runs = {"c4forge": ours} | {
        f"transformers, batches of {n}": lambda n=n: theirs(n) for n in args.batch_sizes
    }
    seconds, scores = {name: [] for name in runs}, {}
    for _ in range(args.rounds):
        for name, run in runs.items():
            started, outputs = time.perf_counter(), run()
            seconds[name].append(time.perf_counter() - started)
            scores[name] = ", ".join(f"{key} {value:.4f}" for key, value in data.score(outputs).items())
    print("| | Examples/s | c4forge's ratio | Scores |\n|---|--:|--:|---|")
    for name, median in ((name, statistics.median(times)) for name, times in seconds.items()):
        ratio = median / statistics.median(seconds["c4forge"])
        print(f"| {name} | {len(data.examples) / median:,.1f} | {ratio:.2f} | {scores[name]} |")


if __name__ == "__main__":
    main()
