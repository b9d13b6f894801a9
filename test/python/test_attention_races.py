"""A graph's attention and its quantised matmuls, thread by thread under the race checker."""

import numpy as np
import pytest
from race_samples import normal, run_graph, softmax_of

F16, F32 = np.float16, np.float32


def product(left, right, m, n, k):
    """Text that makes %sums of an M by K and an N by K matrix of f16."""
    return f"""
    %zero = arith.constant dense<0.0> : tensor<{m}x{n}xf32>
    %sums = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
        affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
        ins({left}, {right} : tensor<{m}x{k}xf16>, tensor<{n}x{k}xf16>)
        outs(%zero : tensor<{m}x{n}xf32>) -> tensor<{m}x{n}xf32>"""


@pytest.mark.parametrize(("m", "n", "launches"), [(4, 700, 2), (130, 120, 1)])
def test_masked_attention(m, n, launches):
    q, k, v = (normal((rows, 64), F16) / 2 for rows in (m, n, n + 1))
    seen = n - 70
    bias = np.where(np.arange(n) < seen - np.arange(m)[:, None] % 9, 0, -np.inf).astype(F32)
    spans = np.tile(np.array([0, 0, seen - 8, seen], np.int32), (m, 1))
    keys, scores, result = f"tensor<{n}x64xf16>", f"tensor<{m}x{n}xf32>", f"tensor<{m}x64xf32>"
    source = f"""func.func @graph(%x0: tensor<{m}x64xf16>, %x1: {keys}, %x2: {keys}, %x3: {scores},
                                  %x4: tensor<{m}x4xi32>) -> {result} {{
        {product("%x0", "%x1", m, n, 64)}
        %y = graph.attend %sums, %x2 masked(%x3, %x4)
            : ({scores}, {keys}, {scores}, tensor<{m}x4xi32>) -> {result}
        return %y : {result}
    }}"""
    got, count = run_graph(source, [q, k, v, bias, spans], (m, 64), F32)
    want = softmax_of(q.astype(F32) @ k.T.astype(F32) + bias) @ v[:n].astype(F32)
    np.testing.assert_allclose(got, want, atol=1e-3)
    assert count == launches


@pytest.mark.parametrize(("m", "arch"), [(5, "sm_90"), (20, "sm_90"), (20, "sm_80")])
def test_bytes_with_a_scale_for_each_group(m, arch):
    n, k = 130, 768
    x, scales = normal((m, k), F16), normal((n, k // 128), F16) / 64
    codes = (normal((n, k)) * 30).astype(np.int8)
    grouped, whole = f"tensor<{n}x{k // 128}x128xf16>", f"tensor<{n}x{k}xf16>"
    source = f"""func.func @graph(%x0: tensor<{m}x{k}xf16>, %x1: tensor<{n}x{k // 128}x128xi8>,
                                  %x2: tensor<{n}x{k // 128}xf16>) -> tensor<{m}x{n}xf32> {{
        %empty = tensor.empty() : {grouped}
        %wide = linalg.generic {{indexing_maps = [affine_map<(n, g, k) -> (n, g, k)>,
                affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, g, k)>],
                iterator_types = ["parallel", "parallel", "parallel"]}}
            ins(%x1, %x2 : tensor<{n}x{k // 128}x128xi8>, tensor<{n}x{k // 128}xf16>)
            outs(%empty : {grouped}) {{
        ^bb0(%code: i8, %scale: f16, %unused: f16):
            %number = arith.sitofp %code : i8 to f16
            %weight = arith.mulf %number, %scale : f16
            linalg.yield %weight : f16
        }} -> {grouped}
        %w = tensor.collapse_shape %wide [[0], [1, 2]] : {grouped} into {whole}
        {product("%x0", "%w", m, n, k)}
        return %sums : tensor<{m}x{n}xf32>
    }}"""
    got, _ = run_graph(source, [x, codes, scales], (m, n), F32, arch)
    weights = codes.astype(F16) * scales.repeat(128, 1)
    np.testing.assert_allclose(got, x.astype(F32) @ weights.T.astype(F32), atol=1e-3)
