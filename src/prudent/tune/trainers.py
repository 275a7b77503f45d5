"""The trainers that trl lacks: for encoder-decoders, and for a decoder that appends a hedge."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid

from prudent.models.pytorch.decoder import decoder_prefix, pad
from prudent.models.pytorch.strategy import Strategies

Ids = tuple[int, ...]

_HEDGE_WEIGHT = 4.0  # against one token of an answer
_STEEPNESS = 15.0  # what a hedge loses in log-probability for each unit that it is off
_USUAL_GAP = 0.2  # a misfit of this much costs as much as a nat
_LIKELIEST = 64  # tokens of the earlier distribution; the others count as one
_MOST_NODES = 1024  # from which the next prompt starts a new tree, as attention is quadratic


class _RowTrainer(transformers.Trainer):
    """A trainer whose `compute_loss` gets a batch of rows as they are, and no tensors."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(data_collator=lambda rows: {"rows": rows}, **arguments)
        self.model_accepts_loss_kwargs, self.can_return_loss = False, True

    def _prepare_inputs(self, inputs: Any) -> Any:
        return inputs

    def prediction_step(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        with torch.no_grad():
            return self.compute_loss(model, inputs), None, None


class Seq2SeqRow(NamedTuple):
    """A prompt, with the count of each response or each (chosen, rejected) pair to learn."""

    prompt: Ids
    lessons: Counter[tuple[Ids, ...]]


class Seq2SeqTuner(_RowTrainer):
    """Trains an encoder-decoder, reading each prompt once for all of its responses.

    With `beta` the loss is DPO's, and the reference is the model as it is on construction.
    """

    def __init__(self, *, beta: float | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._beta = beta
        self._reference: dict[tuple[Ids, Ids], float] = {}
        datasets = (arguments["train_dataset"], arguments["eval_dataset"] or ())
        with torch.no_grad():
            for row in (row for rows in datasets for row in rows) if beta else ():
                found = self._logprobs(self.model, [row])
                self._reference |= {key: float(value) for key, value in found.items()}

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        rows = [Seq2SeqRow(*row) for row in inputs["rows"]]
        logprobs = self._logprobs(model, rows)
        total, size = torch.zeros((), device=model.device), 0
        for prompt, lessons in rows:
            for texts, count in lessons.items():
                own = [logprobs[prompt, text] for text in texts]
                if self._beta is None:
                    total, size = total - count * own[0], size + count * len(texts[0])
                else:
                    before = [self._reference[prompt, text] for text in texts]
                    total = total + count * dpo_loss(own[0], own[1], *before, self._beta)
                    size += count
        return total / size

    def _logprobs(self, model: Any, rows: Sequence[Seq2SeqRow]) -> dict[tuple[Ids, Ids], Tensor]:
        model.eval()  # dropout would blur the very probabilities that are to be kept or compared
        start = decoder_prefix(model)
        found: dict[tuple[Ids, Ids], Tensor] = {}
        with self.accelerator.autocast():
            for prompt, lessons in rows:
                texts = list(dict.fromkeys(text for own in lessons for text in own))
                read = model.get_encoder()(input_ids=torch.tensor([prompt], device=model.device))
                read.last_hidden_state = read.last_hidden_state.expand(len(texts), -1, -1)
                given, _ = pad([[*start, *text[:-1]] for text in texts], model.device)
                wanted, mask = pad(texts, model.device)
                output = model(encoder_outputs=read, decoder_input_ids=given, use_cache=False)
                logits = output.logits[:, len(start) - 1 :].flatten(0, 1).float()
                losses = cross_entropy(logits, wanted.flatten(), reduction="none")
                sums = -(losses.reshape(mask.shape) * mask).sum(1)
                found |= {(prompt, text): value for text, value in zip(texts, sums, strict=True)}
        return found


def dpo_loss(chosen: Tensor, rejected: Tensor, *rest: float) -> Tensor:
    """Return DPO's loss. `rest` is the reference's two log-probabilities, and then beta."""
    chosen_before, rejected_before, beta = rest
    return -logsigmoid(beta * (chosen - chosen_before - rejected + rejected_before))


class Lesson(NamedTuple):
    """An answer whose hedge is to be learned, as token ids.

    Attributes:
        answer: Without an end.
        wordings: The answer with each hedge and an end, and how far off that is, nearest first.
    """

    answer: Ids
    wordings: tuple[tuple[Ids, float], ...]


class Row(NamedTuple):
    """A prompt, with the count of each lesson."""

    prompt: Ids
    lessons: Counter[Lesson]


class Fork(NamedTuple):
    """A node where hedges part, with each next token and how far off its best hedge is."""

    node: int
    gaps: dict[int, float]
    weight: float


@dataclass
class Tree:
    """Token sequences that share their beginnings, so that one pass reads them all.

    Attributes:
        wanted: For a node and the token that should follow it, a weight.
        held: Of the nodes at which the answer is being written: that much of it.
    """

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    wanted: defaultdict[tuple[int, int], float] = field(default_factory=lambda: defaultdict(float))
    held: dict[int, tuple[Ids, Ids]] = field(default_factory=dict)
    forks: list[Fork] = field(default_factory=list)
    _children: dict[tuple[int, int], int] = field(default_factory=dict)

    def path(self, ids: Ids) -> list[int]:
        """Add a sequence, and return its nodes."""
        nodes = [-1]
        for token in ids:
            if (nodes[-1], token) not in self._children:
                self._children[nodes[-1], token] = len(self.tokens)
                self.tokens.append(token)
                self.parents.append(nodes[-1])
            nodes.append(self._children[nodes[-1], token])
        return nodes[1:]

    def add(self, prompt: Ids, lesson: Lesson, count: int) -> None:
        own, said = lesson.wordings[0][0], _common_length(lesson.answer, lesson.wordings[0][0])
        nodes = self.path(prompt + own[:-1])[len(prompt) - 1 :]
        self.held |= {nodes[place]: (prompt, own[:place]) for place in range(said + 1)}
        parting: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for ids, gap in lesson.wordings[1:]:  # another is followed only until it leaves ours
            if (place := _common_length(own, ids)) < min(len(own), len(ids)):
                parting[place].setdefault(ids[place], gap)
        for place, gaps in parting.items():
            gaps[own[place]] = lesson.wordings[0][1]
            self.forks.append(Fork(nodes[place], gaps, _HEDGE_WEIGHT * count))
        for place in range(said + 1, len(own)):
            self.wanted[nodes[place], own[place]] += place not in parting

    def logprobs(self, network: Any, nodes: Sequence[int]) -> Tensor:
        """Return the log-probabilities of the token that follows each of these nodes."""
        seen = torch.eye(len(self.tokens), dtype=torch.bool)
        for node, parent in enumerate(self.parents):
            seen[node] |= seen[parent] if parent >= 0 else False
        inputs = {"input_ids": torch.tensor([self.tokens], device=network.device)}
        if self.parents == [*range(-1, len(self.parents) - 1)]:
            logits = network(**inputs, use_cache=False).logits[0, list(nodes)]
        else:
            hidden = torch.where(seen, 0.0, torch.finfo(network.dtype).min)
            logits = network(
                **inputs,
                attention_mask=hidden[None, None].to(network.device, network.dtype),
                position_ids=(seen.sum(1) - 1)[None].to(network.device),
                logits_to_keep=torch.tensor(nodes, device=network.device),
                use_cache=False,
            ).logits[0]
        found: Tensor = logits.float().log_softmax(1)
        return found


class HedgeTuner(_RowTrainer):
    """Trains a decoder to append a hedge to the answers that it already gives.

    Under plain likelihood, the one token that tells confidence is a tenth of the loss, and the rest
    is noise that moves the answers. Here that token weighs most, and the answers are held to the
    distribution that the model has on construction.

    Likelihood would also make a greedy decoder say the commonest hedge for such answers, which is
    mostly an extreme one. So each hedge's log-probability is fitted to how far off the hedge is,
    and the likeliest is then the one that is least wrong on average.
    """

    def __init__(self, *, end_ids: Sequence[int], branches: bool, **arguments: Any) -> None:
        """Read sequences as trees if `branches`, and else one by one, for the same loss."""
        super().__init__(**arguments)
        self._ends, self._branches = list(end_ids), branches
        rows = [*arguments["train_dataset"], *(arguments["eval_dataset"] or ())]
        self._opening, self._opening_after = _openings(rows)
        self._earlier: dict[tuple[Ids, Ids], tuple[Tensor, Tensor]] = {}
        with torch.no_grad():
            for tree in self._trees(rows):
                self._remember(tree)

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        model.eval()
        total, size = torch.zeros((), device=model.device), 0.0
        counted: set[tuple[Ids, Ids]] = set()
        for tree in self._trees([Row(*row) for row in inputs["rows"]]):
            held = {node: key for node, key in tree.held.items() if key not in counted}
            counted.update(held.values())
            nodes = {*held, *(node for node, _ in tree.wanted), *(fork.node for fork in tree.forks)}
            places = {node: place for place, node in enumerate(nodes)}
            with self.accelerator.autocast():
                found = tree.logprobs(model, [*places])
            weights = found.new_tensor([*tree.wanted.values()])
            chosen = found[[places[n] for n, _ in tree.wanted], [t for _, t in tree.wanted]]
            total, size = total - weights @ chosen, size + float(weights.sum()) + len(held)
            if tree.forks:
                total = total + _misfit(tree.forks, found, places)
                size += sum(fork.weight for fork in tree.forks)
            if held:
                earlier = zip(*map(self._earlier.__getitem__, held.values()), strict=True)
                tokens, chances = (torch.stack(own).to(found.device) for own in earlier)
                now = found[[places[node] for node in held]].gather(1, tokens)
                total = total + _divergence(chances, now)
        return total / size

    def _trees(self, rows: Sequence[Row]) -> Iterator[Tree]:
        tree = Tree()
        for prompt, lessons in rows:
            for place, (lesson, count) in enumerate(lessons.items(), 1):
                tree.add(prompt, lesson, count)
                is_full = place == len(lessons) and len(tree.tokens) >= _MOST_NODES
                if is_full or not self._branches:
                    yield tree
                    tree = Tree()
        if tree.tokens:
            yield tree

    def _remember(self, tree: Tree) -> None:
        """Store the model's distributions, with the chance of ending moved to a hedge's start."""
        chances = tree.logprobs(self.model, [*tree.held]).exp().cpu()
        for own, (prompt, said) in zip(chances, tree.held.values(), strict=True):
            if said:
                ending, own[self._ends] = own[self._ends].sum(), 0
                own[self._opening_after.get(said[-1], self._opening)] += ending
            likeliest = own.topk(min(_LIKELIEST, len(own)))
            self._earlier[prompt, said] = likeliest.indices, likeliest.values


@torch.no_grad()
def reads_trees(network: Any, longest: int) -> bool:
    """Return whether the model reads a tree's branches as it would read each alone."""
    if Strategies(network, "").obstacle_at(longest):
        return False
    a, b, c, d = (network.config.get_text_config().vocab_size * part // 16 for part in range(9, 13))
    both, alone = Tree(), Tree()
    both.path((a, b, c))
    try:
        found, due = (tree.logprobs(network, tree.path((a, d, b))) for tree in (both, alone))
    except Exception:  # any architecture can arrive here, and fail in any way
        return False
    return torch.allclose(found, due, atol=1e-3 if network.dtype == torch.float32 else 0.5)


def _openings(rows: Sequence[Row]) -> tuple[int, dict[int, int]]:
    """Return the commonest first token of a hedge, overall and by an answer's last token."""
    openings: Counter[tuple[int, int]] = Counter()
    for answer, ((own, _), *_) in (lesson for row in rows for lesson in row.lessons):
        said = min(_common_length(answer, own), len(own) - 1)
        openings[own[said - 1], own[said]] += 1
    usual = Counter(opening for _, opening in openings).most_common(1)[0][0]
    return usual, dict(pair for pair, _ in reversed(openings.most_common()))


def _misfit(forks: Sequence[Fork], logprobs: Tensor, places: dict[int, int]) -> Tensor:
    """Return a loss that asks for some hedge, and makes one less likely the farther off it is."""
    rows = [places[fork.node] for fork in forks for _ in fork.gaps]
    found = logprobs[rows, [token for fork in forks for token in fork.gaps]]
    total = found.new_zeros(())
    for fork, own in zip(forks, found.split([len(fork.gaps) for fork in forks]), strict=True):
        errors = (own / _STEEPNESS + own.new_tensor([*fork.gaps.values()])) / _USUAL_GAP
        total = total + fork.weight * (errors.var(correction=0) - own.logsumexp(0))
    return total


def _divergence(chances: Tensor, logprobs: Tensor) -> Tensor:
    """Return the KL divergence summed over rows, with unlisted tokens as one more outcome."""
    rest = [(1 - own.sum(1, keepdim=True)).clamp(min=1e-6) for own in (chances, logprobs.exp())]
    chances, logprobs = torch.cat([chances, rest[0]], 1), torch.cat([logprobs, rest[1].log()], 1)
    return (torch.xlogy(chances, chances) - chances * logprobs).sum()


def _common_length(one: Ids, other: Ids) -> int:
    """Return the length of the beginning that two sequences share."""
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
