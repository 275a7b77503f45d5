"""Train on a dataset from `prudent tune --export` with trl alone: MODEL DATASET OUTPUT."""

import sys

import torch
import trl
from datasets import load_dataset

model, path, output = sys.argv[1:]
rows = load_dataset("json", data_files=path, split="train")
is_pairs = "chosen" in rows.column_names
kind, config = (trl.DPOTrainer, trl.DPOConfig) if is_pairs else (trl.SFTTrainer, trl.SFTConfig)
on_gpu = torch.cuda.is_available()
settings = config(output, use_cpu=not on_gpu, bf16=on_gpu, max_length=None, report_to="none")
trainer = kind(model, args=settings, train_dataset=rows)
trainer.train()
trainer.save_model()
