"""Networks small enough that every response they can give can be listed."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from prudent.models.pytorch.model import LocalModel

START, END = 0, 1
IDS = {"bos_token_id": START, "eos_token_id": END, "pad_token_id": START}
SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
LLAMA = SHAPE | {"num_key_value_heads": 2, "intermediate_size": 48, "initializer_range": 0.2}
T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
T5 |= {"decoder_start_token_id": START}


def tokenizer(letters="abc", chat_template=None):
    words = ["<s>", "</s>", *letters]
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, letters[0]))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=chat_template
    )


def network(kind="llama", letters="abc", **shape):
    torch.manual_seed(0)
    shape = shape or (T5 if kind == "t5" else LLAMA)
    config = transformers.AutoConfig.for_model(kind, vocab_size=2 + len(letters), **IDS | shape)
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def model(net=None, letters="abc", chat_template=None, **options):
    return LocalModel(net or network(), tokenizer(letters, chat_template), "tiny", **options)


def saved(folder):
    network().save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


@torch.inference_mode()
def next_logprobs(net, prompt, response, prefix=(START,)):
    """By one plain forward pass: [len(response) + 1, vocabulary]."""
    if net.config.is_encoder_decoder:
        inputs = {"input_ids": [prompt], "decoder_input_ids": [[*prefix, *response]]}
    else:
        inputs = {"input_ids": [[*prompt, *response]]}
    logits = net(
        **{name: torch.tensor(ids) for name, ids in inputs.items()}, use_cache=False
    ).logits
    return logits[0, -len(response) - 1 :].double().log_softmax(-1).numpy()


def enumerate_responses(net, prompt, max_tokens, reshape=lambda p: p):
    """Every response's probability under the sampler that `reshape` stands for."""
    found, open_prefixes = {}, [((), 1.0)]
    while open_prefixes:
        prefix, mass = open_prefixes.pop()
        step = reshape(torch.tensor(next_logprobs(net, prompt, prefix)[-1]).exp().tolist())
        for token, weight in enumerate(step):
            ids, share = (*prefix, token), mass * weight / sum(step)
            if share and (token == END or len(ids) == max_tokens):
                found[ids] = share
            elif share:
                open_prefixes.append((ids, share))
    return found
