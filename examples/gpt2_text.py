"""Send text that GPT-2 samples to a receiver who has only distilgpt2.

A token costs about KL(GPT-2 || distilgpt2) plus a few bits, where entropy coding a token that was
drawn beforehand costs their cross-entropy. The models come from Hugging Face: about 900 MB.
"""

import argparse
import math
import sys

import torch

import codec
from codec.extras import require

SENDER, RECEIVER = "openai-community/gpt2", "distilbert/distilgpt2"


class Predictor:
    """A language model's law of the next token, as tokens are appended."""

    def __init__(self, model: torch.nn.Module, prompt: list[int]) -> None:
        self._model, self._cache = model, None
        self.append(*prompt)

    @torch.no_grad()
    def append(self, *tokens: int) -> None:
        output = self._model(torch.tensor([tokens]), cache=self._cache, use_cache=True)
        self._cache = output.cache
        self.law = torch.distributions.Categorical(logits=output.logits[0, -1])


def send(q: Predictor, p: Predictor, count: int, seed: int) -> tuple[bytes, list[int]]:
    encoder, tokens, kl_bits, entropy_coded = codec.StreamEncoder(seed), [], 0.0, 0.0
    for _ in range(count):
        step = encoder.encode(q.law, p.law)
        tokens.append(int(step.sample))
        kl_bits += step.kl_bits
        entropy_coded -= p.law.log_prob(step.sample).item() / math.log(2)
        q.append(tokens[-1])
        p.append(tokens[-1])
    data = encoder.flush()
    print(f"{count} tokens in {len(data)} bytes. Bits a token:")
    print(f"{8 * len(data) / count:6.2f} sent")
    print(f"{kl_bits / count:6.2f} KL")
    print(f"{entropy_coded / count:6.2f} for ideal entropy coding under distilgpt2")
    return data, tokens


def receive(data: bytes, p: Predictor, seed: int) -> list[int]:
    decoder, tokens = codec.StreamDecoder(seed, data), []
    while decoder.ready:
        tokens.append(int(decoder.decode(p.law)))
        p.append(tokens[-1])
    decoder.finish()
    return tokens


def run(text: str, count: int, seed: int) -> None:
    require("text", "transformers")
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SENDER)
    large, small = map(AutoModelForCausalLM.from_pretrained, (SENDER, RECEIVER))
    prompt = tokenizer.encode(text) or [tokenizer.bos_token_id]
    if not 1 <= count <= (room := small.config.n_positions - len(prompt)):
        sys.exit(f"error: after this prompt, --tokens must lie between 1 and {room}")
    data, sent = send(Predictor(large, prompt), Predictor(small, prompt), count, seed)
    received = receive(data, Predictor(small, prompt), seed)
    if received != sent:
        sys.exit("error: the receiver did not get the sender's tokens")
    print(f"\n{text}{tokenizer.decode(received)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The oldest lighthouse on the coast")
    parser.add_argument("--tokens", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        run(options.prompt, options.tokens, options.seed)
    except (codec.CodecError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
