"""Answer each question with the option that the model finds likeliest."""

import json
import os
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(os.environ["EVAL_MODEL"])
model = AutoModelForCausalLM.from_pretrained(os.environ["EVAL_MODEL"], dtype=torch.float32)


@torch.inference_mode()
def likeliest(question: str, options: dict[str, str]) -> str:
    # One question a batch: a model's arithmetic depends on what else is in the batch.
    prompt = f"Question: {question}\nAnswer:"
    batch = tokenizer([f"{prompt} {text}" for text in options.values()], padding=True, return_tensors="pt")
    start = len(tokenizer(prompt).input_ids)
    predicted = model(**batch).logits[:, start - 1 : -1].log_softmax(-1)
    of_tokens = predicted.gather(-1, batch.input_ids[:, start:, None])[..., 0]
    return list(options)[(of_tokens * batch.attention_mask[:, start:]).sum(-1).argmax()]


with (
    Path(os.environ["EVAL_INPUTS"]).open() as inputs,
    Path(os.environ["EVAL_OUTPUT"], "predictions.jsonl").open("w") as output,
):
    for item in map(json.loads, inputs):
        letter = likeliest(item["question"], item["options"])
        print(json.dumps({"id": item["id"], "prediction": letter}), file=output)
