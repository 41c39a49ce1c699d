"""What an export's folder holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"

# A graph with this input takes several texts in one run: each token's position in its own text.
POSITIONS = "positions"
# Up to this length, a run scores every pair of tokens under a mask. A longer run is one text.
SHORT_RUN_TOKENS = 224

# The export's exit status when it has printed a message that is meant for the user.
EXIT_MODEL_ERROR = 3

Runtime = Literal["int8", "float32", "torch"]
Role = Literal["embedder", "reranker", "compressor"]
"""What a model is for. It is also the name of the setting that chooses the model."""


@dataclass(frozen=True)
class Reading:
    """How one kind of text is given to the model. The limit leaves out the prompt's tokens."""

    prompt: str
    max_tokens: int
    max_total_tokens: int


@dataclass(frozen=True)
class Manifest:
    model: str
    runtime: Runtime
    dimensions: int
    query: Reading
    passage: Reading
    # Each variant that was tried, with its agreement or its error.
    trials: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / MANIFEST_FILE).read_bytes())
        return cls(**fields | {kind: Reading(**fields[kind]) for kind in ("query", "passage")})

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(json.dumps(asdict(self), indent=2))
