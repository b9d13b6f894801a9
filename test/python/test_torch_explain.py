"""`tw.explain` and `tw.segment_set`."""

import re
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import tilewright as tw
import tilewright.numpy as tnp
from graphs import assert_close, make, torch
from programs import H100
from support import ROOT
from tilewright import _compiler
from tilewright._runtime import dispatch
from tilewright._runtime.picture import Box, draw


def siblings(x):
    return x.sin(), x.cos(), tw.segment_set(x)


def ops_of(report):
    return [sorted(segment.ops) for segment in report.segments]


def test_siblings_share_a_read_and_segment_set_stands_alone(place):
    x = make((33, 65), place=place)
    report = tw.explain(siblings, x)
    assert sorted(ops_of(report)) == [["cos", "sin"], ["segment_set"]]
    assert sorted(segment.bytes for segment in report.segments) == [2 * x.nbytes, 3 * x.nbytes]
    assert {segment.where for segment in report.segments} == {place}
    assert any("segment_set" in segment.reason for segment in report.segments)
    assert_close(torch.compile(siblings, backend="tilewright")(x), siblings(x))


def test_the_backward_graph_has_a_report_and_no_gradient_changes(place):
    x = make((9, 5), place=place)
    assert tw.explain(torch.sin, x).backward is None
    report = tw.explain(lambda x: x.sin().i0(), x.requires_grad_())
    assert {"cos", "mul"} <= set(ops_of(report.backward)[-1])
    assert [each.op for each in report.backward.fallbacks] == ["special_i1"]
    assert "\nbackward: " in str(report) and x.grad is None


def test_a_fused_kernel_that_fails_costs_only_its_own_fusion(monkeypatch):
    def assemble(targets, dump, sources):
        return [b"" if "sin_exp" not in text else "error: no room\nmore" for _, text in sources]

    def function(x):
        return x.sin().exp().i0().cos().abs()

    monkeypatch.setattr(_compiler, "_assemble", assemble)
    monkeypatch.setattr(dispatch, "target_of", lambda _: H100)
    monkeypatch.setattr(dispatch, "make_runner", lambda *_: SimpleNamespace(run=lambda x: x[:1]))
    report = tw.explain(function, make((9, 4321)))
    assert ops_of(report) == [["sin"], ["exp"], ["abs", "cos"]]
    assert "their fused kernel failed: error: no room" in report.segments[0].reason


def test_segment_set_cuts_a_chain_and_passes_gradients(place):
    def function(x):
        return tw.segment_set(x.sin()).exp()

    x = make((9,), place=place)
    assert ops_of(tw.explain(function, x)) == [["segment_set", "sin"], ["exp"]]
    torch.compile(function, backend="tilewright")(x.requires_grad_()).sum().backward()
    assert_close(x.grad, x.cos() * x.sin().exp())


def test_a_write_passes_through_segment_set_as_in_eager_mode(place):
    def function(x):
        first, second = x + 1, (x + 2).relu_()
        tw.segment_set(first)[0].zero_()
        cut = tw.segment_set(second)
        second.mul_(3)
        return first + cut

    x = make((4, 6), place=place)
    assert torch.equal(torch.compile(function, backend="tilewright")(x), function(x))
    report = tw.explain(lambda x: tw.segment_set(x.sin().relu_()).exp(), x)
    assert len(report.segments) == 2


def test_segment_set_is_the_identity_elsewhere():
    x = torch.ones(2)
    assert tw.segment_set(x) is x
    assert torch.compile(lambda x: x + tw.segment_set(2), backend="tilewright")(x).tolist() == [
        3,
        3,
    ]


def test_without_fusion_each_op_is_a_segment(place):
    with tw.settings(fusion=False):
        report = tw.explain(lambda x: (x.sin() + 1).exp(), make((9,), place=place))
    assert ops_of(report) == [["sin"], ["add"], ["exp"]]


def test_fallbacks_are_listed_with_reasons(place):
    report = tw.explain(lambda x: x.sin().T.i0().cos(), make((4, 5), place=place))
    assert [(each.op, each.where, each.reason) for each in report.fallbacks] == [
        ("i0", place, "it has no lowering")
    ]
    text = str(report)
    assert text.startswith("2 segments and 1 fallback in 1 graph")
    assert f"1  i0, not compiled, on {place}, after 0" in text
    picture = ElementTree.fromstring(report.svg())
    kinds = [each.get("class") for each in picture]
    assert [kinds.count(kind) for kind in ("ours", "theirs", "cut")] == [2, 1, 2]


def test_a_fallback_on_types_that_kernels_lack_has_its_place(place):
    report = tw.explain(torch.fft.fft, torch.ones(4, dtype=torch.complex64, device=place))
    assert [each.where for each in report.fallbacks] == [place]


def test_a_module_with_keywords_and_a_graph_break(place):
    class Broken(torch.nn.Module):
        def forward(self, x, *, scale):
            y = x.sin() * scale
            torch._dynamo.graph_break()
            return y.exp()

    module, x = Broken(), make((9,), place=place)
    for _ in range(2):
        report = tw.explain(module, x, scale=2)
        assert ops_of(report) == [["mul", "sin"], ["exp"]]
    assert "-- graph break --" in str(report)


def test_a_function_with_no_arguments_runs_once():
    """Arrays are imported too, so only what it names can tell whose it is."""
    tensor, array = torch.zeros(3), tnp.zeros(3)

    def on_arrays():
        array[...] += 1
        return array

    assert ops_of(tw.explain(lambda: tensor.add_(1))) == [["add", "copy_"]]
    assert tw.explain(on_arrays).segments
    assert tensor.tolist() == [1] * 3
    assert float(array[0]) == 1


def test_explaining_leaves_compiled_functions_alone():
    graphs = []

    def counting(graph, _):
        graphs.append(graph)
        return graph

    def function(x):
        return x + 1

    compiled = torch.compile(function, backend=counting, dynamic=False)
    compiled(torch.ones(1))
    for size in range(1, 11):
        assert ops_of(tw.explain(compiled, torch.ones(size))) == [["add"]]
    compiled(torch.ones(1))
    compiled(torch.ones(2))
    assert len(graphs) == 2


def test_the_functions_own_errors_come_through():
    with pytest.raises(RuntimeError, match=r"broadcast|size"):
        tw.explain(lambda a, b: a + b, torch.ones(2), torch.ones(3))


def test_the_picture_escapes_names():
    name = '<script a="&">'
    boxes = [Box(name, [name], [], True), Box("b", [], [], True), Box("c", [], [0, 1], False)]
    assert [each.text for each in ElementTree.fromstring(draw(boxes))].count(name) == 2


def test_the_picture_spells_out_what_xml_cannot_hold():
    picture = draw([Box("é\0\udcff", [], [], True)])
    assert r"é\x00\udcff" in [each.text for each in ElementTree.fromstring(picture.encode())]


def test_the_examples_in_the_docs(capsys):
    page = (ROOT / "docs" / "pytorch.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    heading = capsys.readouterr().out.splitlines()[0]
    assert heading in page
