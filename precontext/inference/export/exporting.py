"""Exporting a model in the fastest form that agrees with the original."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import onnx_ir as ir
import torch

from precontext.inference.export import graphs, quantising
from precontext.inference.export.attention import attend_by_length
from precontext.inference.export.first_token import pools_first_token, skip_unpooled_tokens
from precontext.inference.export.layouts import remove_copies
from precontext.inference.export.merges import slim_json
from precontext.inference.export.rotations import rotations_of, tabulate_rotations
from precontext.inference.export.rows import Rows
from precontext.inference.export.subjects import subject_of
from precontext.inference.export.tracing import trace
from precontext.inference.manifest import TOKENIZER_FILE, Manifest, Runtime
from precontext.inference.onnx_embedder import open_session

# CPUs without VNNI add products up in 16 bits, which weights of 8 bits can overflow.
_WEIGHT_BITS = (8, 7)


def streamline(model: ir.Model, manifest: Manifest) -> None:
    remove_copies(model)
    # Rotary positions and CLS pooling are all that `Rows` can keep apart for several texts.
    is_embedder = len(model.graph.inputs) == 1
    rows = Rows(model.graph, is_embedder and pools_first_token(model) and bool(rotations_of(model)))
    longest = max(manifest.query.max_total_tokens, manifest.passage.max_total_tokens)
    tabulate_rotations(model, rows.positions, longest)
    skip_unpooled_tokens(model, rows)
    attend_by_length(model, rows)


class Exporter:
    def __init__(self, name: str, model: torch.nn.Module, folder: Path, threads: int) -> None:
        self._subject = subject_of(name, model)
        self._manifest = self._subject.manifest
        self._folder = folder
        self._threads = threads

    def export(self) -> None:
        """Fills the folder. If no graph agrees, it holds only the manifest that says so."""
        runtime: Runtime = "torch"
        if graph := self._float_graph(fused=True) or self._float_graph(fused=False):
            (self._folder / TOKENIZER_FILE).write_text(slim_json(self._subject.tokenizer), "utf-8")
            runtime = "int8" if self._save_int8(graph.clone()) else "float32"
            if runtime == "float32":
                graphs.save(graph, self._folder)
        else:
            for path in self._folder.iterdir():
                path.unlink()
        replace(self._manifest, runtime=runtime).write(self._folder)

    def _float_graph(self, fused: bool) -> ir.Model | None:
        label = "float32, fused" if fused else "float32, plain"
        with self._trial(label):
            subject = self._subject
            graph = trace(subject.network, subject.encoder, list(subject.samples[0]), fused)
            if fused:
                streamline(graph, self._manifest)
            if self._save_and_check(graph, label, is_int8=False):
                return graph
        return None

    def _save_int8(self, graph: ir.Model) -> bool:
        with self._trial("int8"):
            quantising.shrink_token_table(graph)
            quantising.smooth(graph, self._subject.samples, self._folder, self._threads)
            for bits in _WEIGHT_BITS:
                quantised = graph.clone()
                quantising.quantise(quantised, bits)
                if self._save_and_check(quantised, f"int8, {bits}-bit weights", is_int8=True):
                    return True
        return False

    def _save_and_check(self, graph: ir.Model, label: str, is_int8: bool) -> bool:
        session = open_session(graphs.save(graph, self._folder), self._threads)
        found, agrees = self._subject.examine(session, is_int8)
        self._manifest.trials.append(f"{label}: {found}")
        return agrees

    @contextlib.contextmanager
    def _trial(self, label: str) -> Iterator[None]:
        """Records why a variant failed. The machine's faults pass, so they aren't remembered."""
        try:
            yield
        except Exception as error:  # Tracing runs the model's own code, which may raise anything.
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            if isinstance(cause, OSError | MemoryError | ImportError) or "alloc" in str(cause):
                raise
            self._manifest.trials.append(f"{label}: {type(cause).__name__}: {str(cause)[:300]}")
