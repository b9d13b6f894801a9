"""Whole models under torch.compile, as a user runs them: random weights, bf16, wall-clock time.

    python tools/bench/models.py CASE[,CASE...] BACKEND...

It needs transformers and timm, and prints a line of JSON for each pair.
Without a GPU the models shrink, as a smoke test.

    first_s    the first step, with its compilation. Empty the caches to see a cold start.
    ms         a step, among others back to back
    host_ms    how long a step takes to return, when the GPU was idle
    graph_ms   a step that was captured by hand with torch.cuda.graph
    busy_ms    with --profile, how long the GPU is busy in a step; `top` has the largest parts
    model_mb   the memory of the model and its inputs
    read_ms    how long it takes to read those, at the rate of a large copy
    peak_mb    memory reserved beyond the model and its inputs
    repeats    whether two steps after the fourth gave the same bits
    error      |result - reference| / |reference|, against eager mode in f32
    its_error  the same for eager mode in bf16
"""

import argparse
import collections
import contextlib
import gc
import json
import statistics
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import timing
import torch

F = torch.nn.functional
Tensor: TypeAlias = Any
#: `torch.compile`'s keywords, or None for eager mode.
Options = dict[str, Any] | None
Step = Callable[[], Tensor]
Row = dict[str, Any]

BACKENDS: dict[str, Options] = {
    "eager": None,
    "inductor": {},
    "reduce-overhead": {"mode": "reduce-overhead"},
    "inductor-tuned": {"options": {"coordinate_descent_tuning": True}},  # As gpt-fast sets it.
    "tilewright": {"backend": "tilewright"},
    "tilewright-reduce-overhead": {"backend": "tilewright", "mode": "reduce-overhead"},
}
GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
BF16, F32, FP8 = torch.bfloat16, torch.float32, torch.float8_e4m3fn


def size(on_gpu: int, on_cpu: int) -> int:
    return on_gpu if GPU else on_cpu


def noise(*shape: int, dtype: torch.dtype, scale: float = 1) -> Tensor:
    """The same values in bf16 and in f32."""
    return (torch.randn(shape) * scale).to(BF16).to(dtype)


def weight(tensor: Tensor) -> Tensor:
    """CUDA graphs then read it in place, as they do a module's parameters."""
    torch._dynamo.mark_static_address(tensor)
    return tensor


def compiled(function: Any, options: Options) -> Any:
    return function if options is None else torch.compile(function, **options)


def without_gradients(step: Step) -> Step:
    wrapped: Step = torch.no_grad()(step)
    return wrapped


def inference(function: Any, options: Options, *args: Any) -> Step:
    """Static, or else a case would inherit dynamic shapes from one that shares its code."""
    static = None if options is None else options | {"dynamic": False}
    return without_gradients(partial(compiled(function, static), *args))


def from_config(auto: str, kind: str, dtype: torch.dtype, **config: Any) -> Any:
    import transformers

    settings = transformers.AutoConfig.for_model(kind, **config)
    model = getattr(transformers, auto).from_config(settings, dtype=BF16).eval()
    return model.float() if dtype == F32 else model


#: Decoders' shapes: vocabulary, width, MLP's width, layers, heads, KV heads, and the rest.
DECODERS: dict[str, tuple[int, int, int, int, int, int, dict[str, Any]]] = {
    "llama": (128256, 2048, 8192, 16, 32, 8, {}),  # Llama-3.2-1B
    "qwen2": (151936, 1536, 8960, 28, 12, 2, {}),  # Qwen2.5-1.5B
    "gemma3_text": (262144, 1152, 6912, 26, 4, 1, {"head_dim": 256, "sliding_window": 512}),  # 1B
    "qwen3": (151936, 1024, 3072, 28, 16, 8, {"head_dim": 128}),  # Qwen3-0.6B
    "phi3": (32064, 3072, 8192, 12, 32, 32, {"pad_token_id": 0}),  # 12 layers of Phi-3-mini
    "mistral": (32768, 4096, 14336, 6, 32, 8, {}),  # 6 layers of Mistral-7B
    "olmo2": (100352, 2048, 8192, 16, 16, 16, {}),  # OLMo-2-1B
    "gpt_neox": (50304, 2048, 8192, 16, 8, 8, {}),  # Pythia-1B
    "starcoder2": (49152, 3072, 12288, 12, 24, 2, {}),  # 12 layers of StarCoder2-3B
}


def decoder(kind: str, dtype: torch.dtype) -> Any:
    vocabulary, width, inner, layers, heads, shared, rest = DECODERS[kind]
    return from_config(
        "AutoModelForCausalLM", kind, dtype, vocab_size=size(vocabulary, 512),
        hidden_size=size(width, 128), intermediate_size=size(inner, 256),
        num_hidden_layers=size(layers, 1), num_attention_heads=size(heads, 4),
        num_key_value_heads=size(shared, 2 if shared < heads else 4),
        tie_word_embeddings=True, **rest,
    )  # fmt: skip


def decode(kind: str, batch: int, options: Options, dtype: torch.dtype) -> Step:
    """One token, with a static cache of 2,048 that is half full."""
    from transformers import StaticCache

    model, used = decoder(kind, dtype), size(1024, 16)
    config = model.config
    kept = StaticCache(config=config, max_cache_len=2 * used)
    head = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    shape = batch, config.num_key_value_heads, used, head
    for layer in range(config.num_hidden_layers):
        kept.update(noise(*shape, dtype=dtype), noise(*shape, dtype=dtype), layer)
    lengths = [layer.cumulative_length for layer in kept.layers]
    starts = [length.clone() for length in lengths]
    windows = [layer for layer in kept.layers if layer.is_sliding]
    tokens = torch.randint(512, (batch, 1))
    forward = inference(lambda x: model(x, past_key_values=kept).logits, options, tokens)

    def step() -> Tensor:
        torch._foreach_copy_(lengths, starts)
        for layer in windows:
            layer.cumulative_length_int = used
        return forward()

    return step


def prefill(options: Options, dtype: torch.dtype) -> Step:
    model, tokens = decoder("llama", dtype), torch.randint(512, (1, size(2048, 96)))
    return inference(lambda x: model(x, logits_to_keep=1).logits, options, tokens)


def generate(options: Options, dtype: torch.dtype) -> Step:
    """32 tokens after 128. The result is the logits of the first compiled step."""
    from transformers import CompileConfig

    model, count = decoder("llama", dtype), size(32, 3)
    prompt = torch.randint(3, 512, (1, size(128, 8)))
    config = CompileConfig(**{"mode": "default", **(options or {})})
    config._compile_all_devices = True
    return lambda: model.generate(
        prompt, do_sample=False, max_new_tokens=count, pad_token_id=0,
        cache_implementation="static", compile_config=config, disable_compile=options is None,
        sequence_bias=[[[7], 100.0]], output_logits=True, return_dict_in_generate=True,
    ).logits[1]  # fmt: skip


def gpt2(dropout: float) -> Any:
    return from_config(
        "AutoModelForCausalLM", "gpt2", F32, vocab_size=size(50257, 515), n_embd=size(768, 96),
        n_layer=size(12, 1), resid_pdrop=dropout, embd_pdrop=dropout, attn_pdrop=dropout,
        use_cache=False,
    ).train()  # fmt: skip


def train(dropout: float, options: Options, dtype: torch.dtype) -> Step:
    """GPT-2 on 8 x 512 tokens, with fused AdamW. The result is a gradient, or else the loss."""
    model, tokens = gpt2(dropout), torch.randint(512, (size(8, 2), size(512, 48)))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True, capturable=GPU)
    forward = compiled(lambda x: model(x, labels=x).loss, options)

    def step() -> Tensor:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, BF16, enabled=dtype == BF16, cache_enabled=False):
            loss = forward(tokens)
        loss.backward()
        optimizer.step()
        return loss.detach() if dropout else model.transformer.wpe.weight.grad

    return step


def adamw(options: Options, dtype: torch.dtype) -> Step:
    """The optimizer alone, compiled, on GPT-2's parameters in f32."""
    parameters = list(gpt2(0).parameters())
    for each in parameters:
        each.grad = torch.randn_like(each)
    optimizer = torch.optim.AdamW(parameters, capturable=GPU, foreach=True)
    update = compiled(lambda: optimizer.step(), options)

    def step() -> Tensor:
        update()
        return parameters[1].detach()

    return step


def bert(options: Options, dtype: torch.dtype) -> Step:
    """A step is six padded batches of 16, of different lengths."""
    model = from_config(
        "AutoModel", "bert", dtype, hidden_size=size(768, 96), num_hidden_layers=size(12, 1),
        intermediate_size=size(3072, 128),
    )  # fmt: skip
    forward = compiled(lambda x, mask: model(x, mask).last_hidden_state[:, 0], options)
    count, batches = size(16, 2), []
    for length in (93, 41, 128, 187, 310, 77):
        mask = torch.arange(length) < torch.randint(length // 2, length, (count, 1))
        batches.append((torch.randint(512, (count, length)), mask.long()))
    return without_gradients(lambda: torch.cat([forward(*each).clone() for each in batches]))


def vision(name: str, options: Options, dtype: torch.dtype) -> Step:
    import timm

    config = {"depth": size(12, 1)} if "vit" in name else {"zero_init_last": False}
    model = timm.create_model(name, **config).eval().to(BF16).to(dtype)
    images = noise(size(64, 1), 3, 224, 224, dtype=dtype)
    last = torch.channels_last
    return inference(model.to(memory_format=last), options, images.to(memory_format=last))


def moe(tokens: int, experts: str, options: Options, dtype: torch.dtype) -> Step:
    """Four layers of Qwen3-30B-A3B, with 32 experts in place of 128."""
    model = from_config(
        "AutoModel", "qwen3_moe", dtype, vocab_size=512, hidden_size=size(2048, 128),
        moe_intermediate_size=size(768, 64), num_hidden_layers=size(4, 1), num_experts=32,
        num_experts_per_tok=8, num_attention_heads=size(32, 4), head_dim=size(128, 32),
        use_cache=False,
    )  # fmt: skip
    model.set_experts_implementation(experts if dtype == BF16 else "eager")
    return inference(lambda x: model(x).last_hidden_state, options, torch.randint(512, (1, tokens)))


Linear = Callable[[Tensor], Tensor]


def bf16_linear(w: Tensor) -> Linear:
    stored = weight(w)
    return lambda x: F.linear(x, stored)


def weight_only(kind: torch.dtype, w: Tensor) -> Linear:
    """gpt-fast's WeightOnlyInt8Linear, or the same with fp8."""
    scales = weight((w.abs().amax(1) / 126).to(BF16).to(w.dtype))
    stored = weight((w.float() / scales.float()[:, None]).round().to(kind))
    return lambda x: F.linear(x, stored.to(x.dtype)) * scales


def int4_linear(w: Tensor) -> Linear:
    """Two weights in a byte, and a scale for each 128."""
    packed = weight(torch.randint(256, (len(w), w.shape[1] // 128, 64), dtype=torch.uint8))
    scales = weight(w[:, ::128, None] / 4)

    def linear(x: Tensor) -> Tensor:
        nibbles = torch.stack([packed & 15, packed >> 4], -1).flatten(-2)
        return F.linear(x, ((nibbles.to(x.dtype) - 7.5) * scales).flatten(1))

    return linear


def fp8_linear(w: Tensor) -> Linear:
    """Activations are scaled by row and cast as they come, for the fp8 tensor cores."""

    def quantize(x: Tensor) -> tuple[Tensor, Tensor]:
        scale = x.abs().amax(1, keepdim=True).float() / 448
        return (x / scale).to(FP8), scale

    stored, scales = map(weight, quantize(w))

    def linear(x: Tensor) -> Tensor:
        x8, scale = quantize(x)
        if x.dtype == F32 or not GPU:
            return (x8.float() @ stored.float().T * scale * scales.T).to(x.dtype)
        return torch._scaled_mm(x8, stored.T, scale, scales.T, out_dtype=BF16, use_fast_accum=True)

    return linear


def mlps(make: Callable[[Tensor], Linear], rows: int, options: Options, dtype: torch.dtype) -> Step:
    """Four of Llama-3-8B's MLPs, so that the weights overflow the cache."""
    width, inner = size(4096, 128), size(14336, 256)
    shapes = (inner, width), (inner, width), (width, inner)
    layers = [
        [make(noise(*shape, dtype=dtype, scale=shape[1] ** -0.5)) for shape in shapes]
        for _ in range(size(4, 1))
    ]

    def forward(x: Tensor) -> Tensor:
        for gate, up, down in layers:
            y = F.rms_norm(x, (width,), eps=1e-5)
            x = x + down(F.silu(gate(y)) * up(y))
        return x

    return inference(forward, options, noise(rows, width, dtype=dtype))


def flex(options: Options, dtype: torch.dtype) -> Step:
    """Causal attention in a sliding window."""
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    n = size(4096, 256)
    mask = create_block_mask(lambda b, h, q, k: (q >= k) & (q - k < n // 4), 1, 1, n, n, DEVICE)
    qkv = [noise(1, size(16, 2), n, 64, dtype=dtype) for _ in range(3)]
    return inference(lambda *x: flex_attention(*x, block_mask=mask), options, *qkv)


def call(options: Options, dtype: torch.dtype) -> Step:
    """One tiny kernel: the host's cost of a compiled call."""
    return partial(compiled(lambda x: (x * 2 + 1).relu(), options), noise(1024, dtype=dtype))


CASES: dict[str, Callable[[Options, torch.dtype], Step]] = {
    "decode-1": partial(decode, "llama", 1),
    "decode-32": partial(decode, "llama", 32),
    "qwen2-1": partial(decode, "qwen2", 1),
    "gemma3-1": partial(decode, "gemma3_text", 1),
    "qwen3-1": partial(decode, "qwen3", 1),
    "phi3-1": partial(decode, "phi3", 1),
    "mistral-1": partial(decode, "mistral", 1),
    "olmo2-1": partial(decode, "olmo2", 1),
    "neox-1": partial(decode, "gpt_neox", 1),
    "starcoder2-1": partial(decode, "starcoder2", 1),
    "prefill": prefill,
    "generate": generate,
    "train": partial(train, 0.1),
    "train-no-dropout": partial(train, 0),
    "adamw": adamw,
    "bert": bert,
    "vit": partial(vision, "vit_base_patch16_224"),
    "resnet": partial(vision, "resnet50"),
    "moe": partial(moe, size(2048, 80), "grouped_mm"),
    "moe-1": partial(moe, 1, "batched_mm"),
    "bf16-1": partial(mlps, bf16_linear, 1),
    "bf16-16": partial(mlps, bf16_linear, 16),
    "int8-1": partial(mlps, partial(weight_only, torch.int8), 1),
    "int8-16": partial(mlps, partial(weight_only, torch.int8), 16),
    "int4-1": partial(mlps, int4_linear, 1),
    "int4-16": partial(mlps, int4_linear, 16),
    "fp8-1": partial(mlps, partial(weight_only, FP8), 1),
    "fp8-16": partial(mlps, partial(weight_only, FP8), 16),
    "fp8-2048": partial(mlps, fp8_linear, size(2048, 80)),
    "flex": flex,
    "call": call,
}
#: These wait for the GPU, or copy from the host.
NO_CAPTURE = "generate", "flex"
#: Each step of these starts from another state.
CHANGING = "train", "train-no-dropout", "adamw", "gemma3-1"


def build(case: str, options: Options, dtype: torch.dtype) -> Step:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return CASES[case](options, dtype)


def seconds(step: Callable[[], object], count: int = 1, wait: bool = True) -> float:
    synchronize = torch.cuda.synchronize if GPU else lambda: None
    synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    if wait:
        synchronize()
    return (time.perf_counter() - start) / count


def milliseconds(step: Callable[[], object]) -> float:
    count = max(1, int(0.05 / seconds(step)))
    return 1e3 * statistics.median(seconds(step, count) for _ in range(5))


def allocated_mb() -> float:
    gc.collect()
    return float(torch.cuda.memory_allocated() / 2**20)


def reserved_mb() -> float:
    gc.collect()
    torch.cuda.empty_cache()
    return float(torch.cuda.memory_reserved() / 2**20)


def prepare(row: Row) -> tuple[Step, Tensor]:
    """The step, compiled and warm, and its first result."""
    others = allocated_mb()
    step = build(row["case"], BACKENDS[row["backend"]], BF16)
    row["model_mb"] = allocated_mb() - others
    before, results = reserved_mb(), []
    row["first_s"] = seconds(lambda: results.append(step().to("cpu", F32, copy=True)))
    row["next_three_s"] = 3 * seconds(step, 3)
    if row["case"] not in CHANGING:
        row["repeats"] = torch.equal(*(step().to("cpu", F32, copy=True) for _ in range(2)))
    if GPU:
        reserved_mb()
        torch.cuda.reset_peak_memory_stats()
        step()
        row["peak_mb"] = torch.cuda.max_memory_reserved() / 2**20 - before
        reserved_mb()
    return step, results[0]


def capture(step: Step) -> Callable[[], None]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def profile(step: Step) -> Row:
    """Kernels may overlap, so each counts from the end of the one before."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        seconds(step)
    events = [each for each in profiler.events() if each.device_type.name == "CUDA"]
    times: dict[str, list[float]] = collections.defaultdict(list)
    end = 0.0
    for each in sorted(events, key=lambda each: each.time_range.start):
        times[each.name[:160]].append(max(0, each.time_range.end - max(each.time_range.start, end)))
        end = max(end, each.time_range.end)
    top = sorted(((round(sum(us)), len(us), name) for name, us in times.items()), reverse=True)
    busy = sum(map(sum, times.values())) / 1e3
    return {"kernels": len(events), "names": len(top), "busy_ms": busy, "top": top[:24]}


@cache
def reference_of(case: str) -> tuple[Tensor, Tensor]:
    """Eager mode's results in f32 and in bf16."""
    exact, rough = (build(case, None, dtype)().to("cpu", F32) for dtype in (F32, BF16))
    return exact, rough


def measure(row: Row, step: Step, result: Tensor) -> None:
    row["ms"] = milliseconds(step)
    row["host_ms"] = 1e3 * statistics.median(seconds(step, wait=False) for _ in range(3))
    if GPU:
        row["read_ms"] = row["model_mb"] * 2**20 / timing.copy_rate() / 1e3
    exact, rough = reference_of(row["case"])
    for name, each in ("error", result), ("its_error", rough):
        row[name] = float((each - exact).norm() / exact.norm())
    if GPU and "reduce-overhead" not in row["backend"] and row["case"] not in NO_CAPTURE:
        row["graph_ms"] = milliseconds(capture(step))


@contextlib.contextmanager
def noting_failure(row: Row) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        row["failed"] = f"{type(error).__name__}: {error}"[:300]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("cases", type=lambda text: text.split(","))
    parser.add_argument("backends", nargs="+", choices=BACKENDS)
    parser.add_argument("--lock", type=Path, help="a file that is locked while timing")
    parser.add_argument("--profile", action="store_true", help="list the longest kernels")
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    torch._dynamo.config.recompile_limit = 64  # Cases and back ends share code objects.
    rows: list[Row] = [{"case": c, "backend": b} for c in args.cases for b in args.backends]
    lock = timing.Lock(args.lock) if args.lock and GPU else None
    ready = []
    with lock.held(alone=False) if lock else contextlib.nullcontext():
        for row in rows:
            with noting_failure(row):
                ready.append((row, *prepare(row)))
    with lock.held(alone=True) if lock else contextlib.nullcontext():
        for row, step, result in ready:
            with noting_failure(row):
                measure(row, step, result)
        # Last, as the profiler slows later launches.
        for row, step, _ in ready if args.profile else ():
            with noting_failure(row):
                row |= profile(step)
        for row in rows:
            print(json.dumps(row), flush=True)
        reserved_mb()


if __name__ == "__main__":
    main()
