"""Estimates, forced choices, measuring and tuning."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from samples import multiply, product

import matlower as ml
from matlower.cli import main

CHAIN = f"""
define void @kernel(ptr %pa, ptr %pb, ptr noalias %out) {{
  %a = load <400 x double>, ptr %pa, align 8
  %b = load <400 x double>, ptr %pb, align 8
  %ab = {multiply("%a", "%b", 20, 20, 20, "double")}
  %aba = {multiply("%ab", "%a", 20, 20, 20, "double")}
  store <400 x double> %aba, ptr %out, align 8
  ret void
}}"""

INDEXED = f"""
define void @indexed(ptr %all, ptr %index, ptr %out) {{
  %i = load i64, ptr %index
  %pa = getelementptr [16 x float], ptr %all, i64 %i
  %a = load <16 x float>, ptr %pa, align 4
  %c = {multiply("%a", "%a", 4, 4, 4)}
  store <16 x float> %c, ptr %out, align 4
  ret void
}}"""


def products(module, cpu="haswell"):
    return module.plan(cpu)["kernel"].products


def test_a_large_product_is_estimated_near_the_peak():
    (large,) = products(ml.Module.parse(product(96, 96, 96)))
    (thin,) = products(ml.Module.parse(product(3, 96, 3)))
    # There is no FMA without `contract`, and three units take multiplies or adds.
    assert large.cycles * large.peak_share == pytest.approx(2 * 96**3 / 8 / 3)
    assert thin.peak_share < 0.4 < 0.7 < large.peak_share <= 1
    estimates = [each.cycles for each in large.alternatives]
    assert estimates == sorted(estimates) and large.choice == large.alternatives[0]


def test_cores_have_models_of_their_own():
    module = ml.Module.parse(product())
    cores = {
        cpu: module.plan(cpu)["kernel"].core
        for cpu in ("haswell", "alderlake", "neoverse-v2", "sapphirerapids")
    }
    assert cores["haswell"]["accumulate_latency"] == 5
    assert cores["alderlake"]["loads_per_cycle"] == 3
    assert cores["neoverse-v2"]["multiplies_per_cycle"] == 4
    assert cores["sapphirerapids"]["multiplies_per_cycle"] == 2


@pytest.mark.parametrize(
    "figures, message",
    [
        ("speed=3", "no figure 'speed'"),
        ("loads_per_cycle=0", "loads_per_cycle must be a number from 0.125"),
        ("loop_cycles=nan", "not 'nan'"),
    ],
)
def test_a_bad_correction_is_an_error(figures, message):
    text = product().replace(") {", f') "matlower-core"="{figures}" {{', 1)
    with pytest.raises(ml.InvalidValueError, match=message):
        ml.Module.parse(text).lower()


def test_forcing_changes_one_product_and_can_be_undone():
    module = ml.Module.parse(CHAIN)
    first, second = products(module)
    forced = pickle.loads(pickle.dumps(module.force(second, "4x3", cpu="haswell")))
    assert [(p.block, p.forced) for p in products(forced)] == [
        (first.block, False),
        ((4, 3), True),
    ]
    assert forced.assembly("haswell") != module.assembly("haswell")
    assert "matlower-kernel" not in str(forced.lower("haswell"))
    assert products(forced.force(second, cpu="haswell")) == (first, second)


@pytest.mark.parametrize(
    "kernel, message",
    [
        ("20x4", "20 registers for sums and 6 for operands, but there are 16"),
        ("24x1", "its result is only 20x20"),
        ("6x2", "all 20 rows, or whole vectors of 4"),
        ("dot", "needs the flag reassoc"),
        ("8x4 quick", "no such kernel has 'quick'; the nearest are '8x4 loop"),
    ],
)
def test_an_impossible_kernel_says_why(kernel, message):
    module = ml.Module.parse(CHAIN)
    with pytest.raises(ml.InvalidValueError, match=re.escape(message)):
        module.force(products(module)[0], kernel, cpu="haswell")


def test_other_impossible_choices():
    vector = ml.Module.parse(product(8, 8, 1))
    with pytest.raises(ml.InvalidValueError, match="result is a vector"):
        vector.force(products(vector)[0], form="transposed")
    with pytest.raises(ml.InvalidValueError, match="that the plan does not have"):
        vector.force(products(ml.Module.parse(CHAIN))[1], "4x3")
    with pytest.raises(ml.InvalidTypeError, match="not tuple"):
        vector.force(products(vector)[0], (8, 1))


def test_measuring_leaves_the_arguments_alone():
    module = ml.Module.parse(CHAIN + INDEXED)
    timings = ml.measure(module)
    assert list(timings) == ["kernel"] and timings["kernel"].nanoseconds > 0
    assert "%all of @indexed reaches memory of no fixed size" in str(timings)

    out = np.zeros(16, np.float32)
    given = (np.ones((3, 16), np.float32), np.array([2]), out)
    assert set(ml.measure(module, {"indexed": given})) == {"kernel", "indexed"}
    assert not out.any()


def test_nothing_to_time_is_an_error():
    with pytest.raises(ml.InvalidValueError, match="nothing can be timed: %all"):
        ml.tune(ml.Module.parse(INDEXED))


def test_tuning_keeps_the_fastest_trial_and_the_result(capsys):
    module = ml.Module.parse(CHAIN)
    for each in products(module, "native"):
        module = module.force(each, each.alternatives[-1])
    tuning = ml.tune(module, tries=4)
    assert "2/2 products" in capsys.readouterr().err
    for each in products(tuning.module, "native"):
        trials = [trial for trial in tuning.trials if trial.product.key == each.key]
        (kept,) = (trial for trial in trials if trial.is_kept)
        assert len(trials) == 4
        assert (kept.form, kept.kernel) == (each.form, each.choice.name)
        assert kept.nanoseconds <= 1.01 * min(t.nanoseconds for t in trials)
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 20, 20)).astype(float)
    out = np.empty((20, 20))
    tuning.module.compile()["kernel"](a, b, out)
    np.testing.assert_array_equal(out, a @ b @ a)
    assert len(ElementTree.fromstring(tuning.plot()).findall(".//{*}title")) == 8


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.ll").write_text(CHAIN)
    assert main(["measure", "in.ll"]) == 0
    assert re.search(r"@kernel +[\d.]+ +\d+", capsys.readouterr().out)
    assert (
        main(["tune", "in.ll", "--tries", "2", "--plot", "out.svg", "-o", "out.ll"])
        == 0
    )
    assert "4 trials" in capsys.readouterr().err
    assert len(products(ml.Module.load("out.ll"), "native")) == 2
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
