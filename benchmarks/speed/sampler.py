"""The tree sampler beside transformers' `generate`, in one process with the same threads.

Both draw ancestral samples in float32. Ours also records log-probabilities and entropies.
"""

import numpy as np
import torch
import transformers
from scipy.stats import ttest_1samp

import prudent
from benchmarks.common import SMALL_MODEL, first_rows, parser, print_table, require, timed

SAMPLES = TOKENS = 32


def prompt_ids(tokenizer, belief):
    text = f"{belief.context}\n\n{belief.prompt}" if belief.context else belief.prompt
    chat = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_tensors="pt"
    ).input_ids


def generate(network, ids, samples, tokens):
    settings = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0}
    mask = torch.ones_like(ids)
    output = network.generate(
        ids, attention_mask=mask, num_return_sequences=samples, max_new_tokens=tokens, **settings
    )
    return output[:, ids.shape[1] :].tolist()


@torch.inference_mode()
def plain_logprobs(network, ids, response):
    whole = torch.cat([ids, torch.tensor([response])], 1)
    logits = network(whole, logits_to_keep=len(response) + 1).logits[0, :-1]
    return logits.log_softmax(-1)[range(len(response)), response].numpy()


def on_cpu(path, prompts, network, tokenizer, model):
    beliefs = first_rows(path, prompts)
    ids = [prompt_ids(tokenizer, belief) for belief in beliefs]

    def peer(some):
        return timed(lambda: [generate(network, prompt, SAMPLES, TOKENS) for prompt in some])

    # Half of the peer's prompts go before ours and half after, in case the machine drifts.
    before, first = peer(ids[: prompts // 2])
    ours, drawn = timed(lambda: prudent.sample(model, beliefs, n=SAMPLES, max_tokens=TOKENS))
    after, second = peer(ids[prompts // 2 :])

    gaps, longer = [], []
    for prompt, belief, generated in zip(ids, drawn, first + second, strict=True):
        last = belief.samples[-1]
        gaps.append(
            np.abs(plain_logprobs(network, prompt, last.token_ids) - last.token_logprobs).max()
        )
        end = tokenizer.eos_token_id
        lengths = [row.index(end) + 1 if end in row else len(row) for row in generated]
        longer.append(np.mean([len(s.token_ids) for s in belief.samples]) - np.mean(lengths))
    require(max(gaps) < 1e-3, f"log-probabilities differ from a plain pass by {max(gaps)}")
    require(ttest_1samp(longer, 0).pvalue > 0.001, "the samples' lengths differ beyond chance")
    theirs = before + after
    size = np.mean([prompt.shape[1] for prompt in ids])
    times = [f"{theirs / prompts:.2f} s", f"{ours / prompts:.2f} s", f"{theirs / ours:.1f}x"]
    return [path.stem, f"{size:.0f}", *times, f"{max(gaps):.0e}", f"{np.mean(longer):+.2f}"]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--prompts", type=int, default=16)
    options = arguments.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    model = prudent.load_model(SMALL_MODEL, device="cpu")
    generate(network, torch.tensor([[1, 2, 3]]), 2, 2)
    prudent.sample(model, "Warm up.", n=2, max_tokens=2)
    rows = (
        on_cpu(options.data / f"qa/{name}.jsonl", options.prompts, network, tokenizer, model)
        for name in ("nq_open", "squad")
    )
    header = ["Prompts", "Their tokens", "`generate`, a prompt", "Prudent, a prompt", "Ratio"]
    print_table([*header, "Largest log-prob gap", "Mean length, ours less theirs"], rows)


if __name__ == "__main__":
    main()
