"""Language models from `transformers`, against eager PyTorch."""

import pytest
from graphs import torch
from support import need_model
from tilewright._runtime import report

transformers = pytest.importorskip("transformers")

PROMPT = "The capital of France is Paris, and the capital of Italy is"


def decode(model, prompt, count):
    """Greedy tokens after the prompt, and the logits that chose them.

    The tokens fill a buffer, whose tail a causal model ignores, so there is one graph.
    """
    start = prompt.shape[1]
    tokens, chosen = torch.nn.functional.pad(prompt, (0, count)), []
    for n in range(start, start + count):
        chosen.append(model(tokens, use_cache=False).logits[:, :n])
        tokens[:, n] = chosen[-1][:, -1].argmax(-1)
    return tokens.tolist(), torch.cat(chosen, 1)


def decode_with_a_cache(model, prompt, count, cache=None):
    tokens, chosen = [prompt], []
    for _ in range(count):
        output = model(tokens[-1], past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        chosen.append(output.logits)
        tokens.append(output.logits[:, -1:].argmax(-1))
    return torch.cat(tokens, 1).tolist(), torch.cat(chosen, 1)


def decode_with_a_static_cache(model, prompt, count):
    cache = transformers.StaticCache(config=model.config, max_cache_len=200)
    return decode_with_a_cache(model, prompt, count, cache)


@torch.no_grad()
def check_model(model, prompt, decoder):
    with report.collect() as collected:
        tokens, logits = decoder(torch.compile(model, backend="tilewright"), prompt, 4)
    want_tokens, want_logits = decoder(model, prompt, 4)
    torch.testing.assert_close(logits, want_logits, rtol=1e-3, atol=2e-3)
    assert tokens == want_tokens
    assert collected.fallbacks == []
    assert any(each.scheduler == "attention" for each in collected.segments)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_pretrained_model(name, place):
    need_model(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids
    check_model(model.eval().to(place), prompt.to(place), decode_with_a_static_cache)


@pytest.mark.parametrize("device", ["tile", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_the_same_architectures_with_random_weights(architecture, attention, place):
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=211,
        hidden_size=96,
        intermediate_size=200,
        num_hidden_layers=1,
        num_attention_heads=3,
        num_key_value_heads=1,
        initializer_range=0.2,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    prompt = torch.randint(211, (2, 7), device=place)
    check_model(
        model.eval().to(place), prompt, decode_with_a_cache if attention == "sdpa" else decode
    )


@pytest.mark.parametrize("device", ["tile", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_sliding_window_that_fills_up(place):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 2}
    config = transformers.MistralConfig(
        vocab_size=211, num_hidden_layers=1, num_key_value_heads=1, sliding_window=8, **sizes
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval().to(place)
    check_model(model, torch.randint(211, (2, 7), device=place), decode_with_a_static_cache)
