"""The two pretrained models, run through Transformers on a GPU if there is one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

from features.text.arrays import Floats
from reviewcore.errors import Unavailable
from reviewcore.settings.text import TextSettings


class Question(NamedTuple):
    """Each answer is one token."""

    prompt: str
    yes: tuple[str, ...]
    no: tuple[str, ...]


IS_PRAISE = Question("Review: {}\nIs this review positive or negative?", ("positive",), ("negative",))
IS_SEVERE = Question(
    "Review: {}\nOn a scale of 1 to 5 stars, how many stars did the reviewer give?",
    ("1", "2"),
    ("3", "4", "5"),
)
LONGEST_TEXT = 400  # characters; a sentence of the scanner is seldom longer
MOST_TOKENS = 256
# Where more of a text's tokens are unknown, it is in a script that the model cannot read.
MOST_UNKNOWN = 0.2
BATCH = {"cpu": 16, "cuda": 128}


class Networks:
    """Raises Unavailable where a model is neither a folder, nor in the cache, nor to be downloaded."""

    def __init__(self, settings: TextSettings, shows_progress: bool = False) -> None:
        output: Any = transformers.logging
        output.set_verbosity_error()
        if not shows_progress:
            output.disable_progress_bar()
        torch.set_num_threads(settings.careful_threads)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._encoder_tokenizer, self._encoder = self._load(transformers.AutoModel, settings.encoder)
        self._tokenizer, self._classifier = self._load(
            transformers.AutoModelForSeq2SeqLM, settings.sentiment_model
        )

    def embed(self, texts: Sequence[str]) -> Floats:
        """The mean of each text's token vectors, at unit length (Reimers and Gurevych 2019)."""
        return self._in_batches(self._embed, texts, (self._encoder.config.hidden_size,))

    def log_odds(self, texts: Sequence[str]) -> Floats:
        """Of praise against complaint; NaN for a text that it cannot read."""
        return self._in_batches(partial(self._ask, IS_PRAISE), texts, ())

    def severity(self, texts: Sequence[str]) -> Floats:
        """The log-odds that a text means one or two stars, which tells a complaint from a lukewarm remark."""
        return self._in_batches(partial(self._ask, IS_SEVERE), texts, ())

    def _embed(self, texts: list[str]) -> torch.Tensor:
        tokens = self._tokens(self._encoder_tokenizer, texts)
        sums = (self._encoder(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(sums)

    def _ask(self, question: Question, texts: list[str]) -> torch.Tensor:
        tokens = self._tokens(self._tokenizer, [question.prompt.format(text) for text in texts])
        start = torch.full_like(tokens.input_ids[:, :1], self._classifier.config.decoder_start_token_id)
        logits = self._classifier(**tokens, decoder_input_ids=start, use_cache=False).logits
        yes, no = (
            logits[:, 0, [self._tokenizer(answer).input_ids[0] for answer in answers]].logsumexp(1)
            for answers in (question.yes, question.no)
        )
        own = self._tokens(self._tokenizer, texts)
        unknown = (own.input_ids == self._tokenizer.unk_token_id).sum(1) / own.attention_mask.sum(1)
        return torch.where(unknown > MOST_UNKNOWN, torch.nan, yes - no)

    def _tokens(self, tokenizer: Any, texts: list[str]) -> Any:
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
        return tokens.to(self._device)

    def _in_batches(
        self, run: Callable[[list[str]], torch.Tensor], texts: Sequence[str], shape: tuple[int, ...]
    ) -> Floats:
        """Texts of like length share a batch, so that little of it is padding."""
        results, size = np.zeros((len(texts), *shape), np.float32), BATCH[self._device]
        order = np.argsort([len(text) for text in texts], kind="stable")
        with torch.inference_mode():
            for first in range(0, len(order), size):
                batch = order[first : first + size]
                results[batch] = run([texts[at][:LONGEST_TEXT] for at in batch]).cpu().numpy()
        return results

    def _load(self, kind: Any, name: str) -> tuple[Any, Any]:
        def load(**where: bool) -> tuple[Any, Any]:
            model = kind.from_pretrained(name, use_safetensors=True, trust_remote_code=False, **where)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where)
            return tokenizer, model.to(self._device).eval()

        try:
            # The cache comes first, so that a start waits for no hub and the model does not change unasked.
            try:
                return load(local_files_only=True)
            except OSError:
                return load()
        except (OSError, ValueError) as error:
            raise Unavailable(f"cannot load the model {name}: {str(error).splitlines()[0]}") from None
